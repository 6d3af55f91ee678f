#include "service/runtime/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>

namespace oculax {
namespace {

using prometheus::BuildCounter, prometheus::BuildHistogram, prometheus::Histogram;

const Histogram::BucketBoundaries& Seconds() {
  static const Histogram::BucketBoundaries bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                  0.25,  0.5,    1,     2.5,  5,     10,   30};
  return bounds;
}

}  // namespace

struct Metrics::Impl {
  using Counters = prometheus::Family<prometheus::Counter>;
  using Histograms = prometheus::Family<Histogram>;

  std::mutex copying;
  prometheus::Registry registry;
  Counters& calls = BuildCounter()
                        .Name("oculax_calls_total")
                        .Help("Calls, and items of a stream, by outcome")
                        .Register(registry);
  Counters& refusals = BuildCounter()
                           .Name("oculax_refusals_total")
                           .Help("Inputs that got no answer, items of batches included")
                           .Register(registry);
  Counters& reloads =
      BuildCounter().Name("oculax_reloads_total").Help("Reloads of the models").Register(registry);
  Histograms& call_seconds = BuildHistogram()
                                 .Name("oculax_call_seconds")
                                 .Help("From arrival to answer, of answered calls")
                                 .Register(registry);
  Histograms& stage_seconds = BuildHistogram()
                                  .Name("oculax_stage_seconds")
                                  .Help("A photo's time in each stage")
                                  .Register(registry);
  Histogram& batch = BuildHistogram()
                         .Name("oculax_batch_size")
                         .Help("Photos in one pass of the network")
                         .Register(registry)
                         .Add({}, Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64, 128});
};

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {}
Metrics::~Metrics() = default;

void Metrics::CountCall(std::string_view transport, std::string_view method,
                        std::string_view outcome, double seconds) {
  prometheus::Labels labels{{"transport", std::string(transport)}, {"method", std::string(method)}};
  if (outcome == "OK") impl_->call_seconds.Add(labels, Seconds()).Observe(seconds);
  labels.emplace("outcome", outcome);
  impl_->calls.Add(labels).Increment();
}

void Metrics::CountRefusal(std::string_view reason) {
  impl_->refusals.Add({{"reason", std::string(reason)}}).Increment();
}

void Metrics::TimeStage(std::string_view stage, double seconds) {
  impl_->stage_seconds.Add({{"stage", std::string(stage)}}, Seconds()).Observe(seconds);
}

void Metrics::CountBatch(std::size_t photos) { impl_->batch.Observe(static_cast<double>(photos)); }

void Metrics::CountReload(bool succeeded) {
  impl_->reloads.Add({{"outcome", succeeded ? "OK" : "FAILED"}}).Increment();
}

void Metrics::Set(const std::string& name, const std::string& help, double value) {
  const std::scoped_lock lock(impl_->copying);
  if (name.ends_with("_total")) {
    prometheus::Counter& counter =
        BuildCounter().Name(name).Help(help).Register(impl_->registry).Add({});
    counter.Increment(value - counter.Value());
  } else {
    prometheus::BuildGauge().Name(name).Help(help).Register(impl_->registry).Add({}).Set(value);
  }
}

void Metrics::Replace(const std::string& name, const std::string& help,
                      const std::map<Labels, double>& values) {
  const std::scoped_lock lock(impl_->copying);
  auto builder = prometheus::BuildGauge().Name(name).Help(help);
  impl_->registry.Remove(builder.Register(impl_->registry));
  auto& family = builder.Register(impl_->registry);
  for (const auto& [labels, value] : values) family.Add(labels).Set(value);
}

std::string Metrics::Text() const {
  const std::scoped_lock lock(impl_->copying);
  return prometheus::TextSerializer().Serialize(impl_->registry.Collect());
}

}  // namespace oculax
