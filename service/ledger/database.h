#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace oculax {

// SQLite, for one thread at a time. Failures throw kFailed, and never quote a value.
class Database {
 public:
  // NOLINTBEGIN(*-explicit-*): a statement's values are given as a plain list.
  struct Value {
    Value(std::string text) : held(std::move(text)) {}
    Value(const char* text) : held(text) {}
    template <typename Number>
      requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
    Value(Number number) : held(static_cast<double>(number)) {}
    template <typename T>
    Value(const std::optional<T>& maybe) {
      if (maybe) *this = Value(*maybe);
    }

    std::variant<std::monostate, double, std::string> held;
  };
  // NOLINTEND(*-explicit-*)

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    std::string Text(int column) const;  // Empty for NULL.
    template <typename T = double>
    std::optional<T> Maybe(int column) const {
      const std::optional<double> number = Number(column);
      return number ? std::optional(static_cast<T>(*number)) : std::nullopt;
    }
    template <typename T = double>
    T Get(int column) const {
      return Maybe<T>(column).value_or(T{});
    }

   private:
    std::optional<double> Number(int column) const;

    sqlite3_stmt* statement_;
  };

  // A new file is private to its owner.
  explicit Database(const std::filesystem::path& path);

  void RunScript(const char* sql);
  // `sql` is a literal. `read` may run other statements.
  void Run(const char* sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& read = nullptr);
  // The first column of the last row, or nothing.
  std::string Text(const char* sql, std::initializer_list<Value> values = {});
  // All of `work` happens, or none. Within another, it is part of that one.
  void Transaction(const std::function<void()>& work);

 private:
  void Check(int status) const;

  std::filesystem::path path_;
  std::shared_ptr<sqlite3> handle_;
  std::map<const char*, std::shared_ptr<sqlite3_stmt>> statements_;
};

}  // namespace oculax
