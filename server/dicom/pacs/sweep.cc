#include "server/dicom/pacs/sweep.h"

#include <algorithm>
#include <future>
#include <map>
#include <span>
#include <thread>

#include "core/outcome.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"

namespace oculax::dicom {
namespace {

using std::chrono::days;

constexpr days kLongestStretch{366};
constexpr int kFailuresInARow = 3;

bool MayPass(const Error& error) {
  return error.code() == Code::kUnavailable || error.code() == Code::kOverloaded;
}

std::vector<Match> Within(Link& link, const Place& place) {
  Matches matches = link.Find({.within = place});
  if (matches.cut)
    throw Error(Code::kUnavailable, "The PACS cut short its list of a study's content.");
  return std::move(matches.found);
}

}  // namespace

struct Sweep::Pass {
  const StudyRange* range;
  const Work* work;
  const Show* show;
  SweepCounts counts;
  std::optional<Date> first_found;
  int failures_in_a_row = 0;
  std::size_t longest_list = 0;
  std::optional<std::size_t> silent_limit;
  std::pair<std::size_t, Date> fullest_day;
};

Sweep::Sweep(Pacs pacs, const SweepOptions& options) : pacs_(std::move(pacs)), options_(options) {
  while (std::ssize(links_) < options.connections) links_.push_back(pacs_());
}

void Sweep::Patiently(const std::function<void()>& call) const {
  for (int tries = 0;; ++tries) {
    try {
      call();
      return;
    } catch (const Error& error) {
      if (!MayPass(error) || tries == options_.retries) throw;
    }
    std::this_thread::sleep_for(std::chrono::seconds(1 << std::min(tries, 6)));
  }
}

void Sweep::Pace() {
  if (options_.studies_per_minute == 0) return;
  std::unique_lock lock(mutex_);
  const auto turn = std::max(next_turn_, std::chrono::steady_clock::now());
  next_turn_ = turn + std::chrono::microseconds(60'000'000 / options_.studies_per_minute);
  lock.unlock();
  std::this_thread::sleep_until(turn);
}

SweepCounts Sweep::Run(const StudyRange& range, const Work& work, const Show& show) {
  Pass pass{&range, &work, &show};
  for (Date from = range.from; from <= range.to; from += kLongestStretch)
    Visit(pass, from, std::min(range.to, from + kLongestStretch - days(1)));
  if (pass.silent_limit && pass.fullest_day.first >= *pass.silent_limit)
    pass.counts.cut_day = pass.fullest_day.second;
  return pass.counts;
}

// Many archives cut a long list short without saying so. A list is therefore trusted only if a
// longer one has come before it, and otherwise the stretch is halved. Returns the length of
// the first modality's whole list.
std::size_t Sweep::Visit(Pass& pass, Date from, Date to) {
  std::map<std::string, Match> by_uid;
  std::size_t length = 0;
  std::optional<std::size_t> first;
  bool cut = false;
  for (const std::string& modality : pass.range->modalities) {
    Matches matches;
    Patiently(
        [&] { matches = links_.front()->Find({.modality = modality, .from = from, .to = to}); });
    length = std::max(length, matches.found.size());
    if (!first) first = matches.found.size();
    cut |= matches.cut;
    for (Match& study : matches.found) by_uid.emplace(study.place.study, std::move(study));
  }
  const bool doubtful = cut || (length > 0 && length >= pass.longest_list);
  pass.longest_list = std::max(pass.longest_list, length);
  if (doubtful && from < to) {
    by_uid.clear();
    const Date middle = from + ((to - from) / 2);
    const std::size_t early = Visit(pass, from, middle);
    const std::size_t whole = early + Visit(pass, middle + days(1), to);
    if (!cut && whole > *first && *first == pass.longest_list) pass.silent_limit = first;
    return whole;
  }
  if (cut) pass.counts.cut_day = from;
  if (from == to) pass.fullest_day = std::max(pass.fullest_day, {length, from});
  std::vector<Match> studies;
  for (auto& [uid, study] : by_uid) {
    if (!study.date || (*study.date >= from && *study.date <= to))
      studies.push_back(std::move(study));
  }
  if (!studies.empty()) WorkOn(pass, studies, from, to);
  return *first;
}

void Sweep::WorkOn(Pass& pass, const std::vector<Match>& studies, Date from, Date to) {
  if (!pass.first_found) pass.first_found = from;
  std::atomic<std::size_t> next = 0;
  const auto work_through = [&](Link* link) {
    for (std::size_t i = next++; i < studies.size(); i = next++) {
      bool complete = false;
      const auto outcome = Attempt([&] {
        Patiently([&] { complete = (*pass.work)(*link, studies[i]); });
        return true;
      });
      const Error* error = std::get_if<Error>(&outcome);
      const std::scoped_lock lock(mutex_);
      ++pass.counts.studies;
      if (!complete) ++pass.counts.incomplete;
      if (!complete)
        pass.counts.cause =
            error != nullptr ? error->what() : "The PACS lists objects that it does not send.";
      pass.failures_in_a_row = error != nullptr ? pass.failures_in_a_row + 1 : 0;
      if (error != nullptr && (!MayPass(*error) || pass.failures_in_a_row >= kFailuresInARow)) {
        next = studies.size();
        throw Error(IsRefusal(error->code()) ? Code::kFailed : error->code(), "{}", error->what());
      }
      const double reached = static_cast<double>((from - *pass.first_found).count()) +
                             (static_cast<double>(((to - from).count() + 1) * (i + 1)) /
                              static_cast<double>(studies.size()));
      (*pass.show)(reached / static_cast<double>((pass.range->to - *pass.first_found).count() + 1),
                   pass.counts);
    }
  };
  std::vector<std::future<void>> threads;
  for (const std::unique_ptr<Link>& link :
       std::span(links_).first(std::min(links_.size(), studies.size())))
    threads.push_back(std::async(std::launch::async, work_through, link.get()));
  for (std::future<void>& thread : threads) thread.get();
}

std::vector<Match> PartsOf(Link& link, const Match& study,
                           const std::vector<std::string>& modalities) {
  const auto wanted = [&](const std::string& modality) {
    return std::ranges::count(modalities, modality) > 0;
  };
  if (!study.modalities.empty() && std::ranges::all_of(study.modalities, wanted)) return {study};
  if (!study.modalities.empty() && std::ranges::none_of(study.modalities, wanted)) return {};
  std::vector<Match> series = Within(link, study.place);
  std::erase_if(series,
                [&](const Match& one) { return !std::ranges::all_of(one.modalities, wanted); });
  return series;
}

std::vector<Match> InstancesOf(Link& link, const Match& part) {
  std::vector<Match> instances;
  for (const Match& series : part.place.depth() == 1 ? Within(link, part.place) : std::vector{part})
    std::ranges::move(Within(link, series.place), std::back_inserter(instances));
  return instances;
}

bool Fetch(Link& link, const Match& part, bool (*wanted)(std::string_view), const TakeObject& take,
           std::set<std::string> skipped) {
  int came = 0;
  const TakeObject take_once = [&](std::string_view file) {
    ++came;
    const auto named = Attempt([&] {
      const File parsed(file);
      return std::pair(std::string(parsed.tags().Text(DCM_SOPInstanceUID)),
                       wanted(parsed.tags().Text(DCM_SOPClassUID)));
    });
    // A damaged object is passed on too, to be counted.
    const auto* name = std::get_if<1>(&named);
    if (name == nullptr ? wanted(StorageClassIn(file.substr(0, 512)))
                        : name->second && !skipped.contains(name->first))
      take(file);
    if (name != nullptr) skipped.insert(name->first);
  };
  std::optional<Error> failure;
  const auto retrieve = [&](const Place& place) {
    try {
      return link.Retrieve(place, take_once);
    } catch (const Error& error) {
      if (!MayPass(error) || failure) throw;  // A second one is no single object's fault.
      failure = error;
      return false;
    }
  };
  if (skipped.empty() && retrieve(part.place) && came >= part.instances.value_or(1)) return true;
  // One object that the PACS has lost, or cannot send, must not take the others with it.
  failure.reset();
  const std::vector<Match> instances = InstancesOf(link, part);
  bool complete = !instances.empty();
  for (const Match& instance : instances) {
    if (skipped.contains(instance.place.instance) ||
        (!instance.sop_class.empty() && !wanted(instance.sop_class)))
      continue;
    const int before = came;
    complete &= retrieve(instance.place) && (came > before || instance.sop_class.empty());
  }
  if (failure) throw Error(*failure);
  return complete;
}

}  // namespace oculax::dicom
