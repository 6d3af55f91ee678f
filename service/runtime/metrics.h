#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace oculax {

// Prometheus metrics. No label holds anything from a request but a camera's make. Thread-safe.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  void CountCall(std::string_view transport, std::string_view method, std::string_view outcome,
                 double seconds);
  void CountRefusal(std::string_view reason);
  void TimeStage(std::string_view stage, double seconds);
  void CountBatch(std::size_t photos);
  void CountReload(bool succeeded);

  // A figure that is kept elsewhere, and copied here before each scrape. Names that end in _total
  // only rise.
  void Set(const std::string& name, const std::string& help, double value);
  // All of a gauge's values. Those with other labels go.
  using Labels = std::map<std::string, std::string>;
  void Replace(const std::string& name, const std::string& help,
               const std::map<Labels, double>& values);

  std::string Text() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace oculax
