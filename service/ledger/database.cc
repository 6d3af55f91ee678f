#include "service/ledger/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "core/error.h"
#include "core/files.h"

namespace oculax {
namespace {

constexpr int kBusyMilliseconds = 30'000;

}  // namespace

std::string Database::Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text != nullptr ? text : "";
}

std::optional<double> Database::Row::Number(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

Database::Database(const std::filesystem::path& path) : path_(absolute(path)) {
  MakeFolderFor(path_, Access::kPrivate);
  // SQLite would let everyone read it. Its journals take the file's mode.
  const int made = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (made >= 0) close(made);
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  handle_.reset(handle, sqlite3_close);
  Check(status);
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
}

void Database::Check(int status) const {
  if (status != SQLITE_OK && status != SQLITE_DONE)
    throw Error(Code::kFailed, "Cannot use {}: {}.", path_.string(), sqlite3_errstr(status));
}

void Database::RunScript(const char* sql) {
  Check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::Run(const char* sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& read) {
  std::shared_ptr<sqlite3_stmt>& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    Check(sqlite3_prepare_v2(handle_.get(), sql, -1, &prepared, nullptr));
    kept.reset(prepared, sqlite3_finalize);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> running(kept.get(), sqlite3_reset);
  sqlite3_clear_bindings(running.get());
  for (int place = 1; const Value& value : values) {
    if (const auto* number = std::get_if<double>(&value.held))
      Check(sqlite3_bind_double(running.get(), place, *number));
    if (const auto* text = std::get_if<std::string>(&value.held))
      Check(sqlite3_bind_text(running.get(), place, text->c_str(), -1, SQLITE_STATIC));
    ++place;
  }
  int status = 0;
  while ((status = sqlite3_step(running.get())) == SQLITE_ROW) {
    if (read) read(Row(running.get()));
  }
  Check(status);
}

std::string Database::Text(const char* sql, std::initializer_list<Value> values) {
  std::string text;
  Run(sql, values, [&](const Row& row) { text = row.Text(0); });
  return text;
}

void Database::Transaction(const std::function<void()>& work) {
  if (sqlite3_get_autocommit(handle_.get()) == 0) {
    work();
    return;
  }
  Run("BEGIN IMMEDIATE");
  try {
    work();
    Run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace oculax
