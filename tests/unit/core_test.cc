#include <atomic>

#include "core/date.h"
#include "core/json.h"
#include "core/machine.h"
#include "core/text.h"
#include "tests/unit/helpers.h"

namespace oculax {
namespace {

using testing::HasSubstr;

TEST(UsableCores, FollowsTheQuotaOfEitherCgroupVersion) {
  const Scratch root;
  const int unlimited = UsableCores(root.path());
  root.Write("cpu/cpu.cfs_period_us", "100000\n");
  root.Write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(UsableCores(root.path()), unlimited);
  root.Write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(UsableCores(root.path()), 1);
  remove_all(root.path() / "cpu");
  root.Write("cpu.max", "max 100000\n");
  EXPECT_EQ(UsableCores(root.path()), unlimited);
  root.Write("cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCores(root.path()), 1);
}

TEST(ParallelFor, RunsEachIndexOnceAndPassesOnAFailure) {
  std::atomic<std::size_t> sum = 0;
  ParallelFor(100, [&](std::size_t i) { ParallelFor(2, [&](std::size_t) { sum += i; }); });
  EXPECT_EQ(sum, 9900);
  const auto fail_once = [](std::size_t i) {
    if (i == 7) throw Error(Code::kBlank, "Seven.");
  };
  EXPECT_EQ(ErrorOf([&] { ParallelFor(100, fail_once); }), "BLANK: Seven.");
}

TEST(Files, AFailedWriteIsAnErrorAndALargeFileIsRefused) {
  const Scratch folder;
  EXPECT_THAT(ErrorOf([] { WriteFile("/dev/full", "x"); }), HasSubstr("No space left"));
  const auto path = folder.Write("a", "12345");
  EXPECT_EQ(ReadFile(path, 5), "12345");
  EXPECT_THAT(ErrorOf([&] { ReadFile(path, 4); }), HasSubstr("TOO_LARGE"));
  EXPECT_THAT(ErrorOf([] { ReadFile("/dev/zero", kMiB); }), HasSubstr("TOO_LARGE"));
}

TEST(Json, DeepNestingIsRefused) {
  EXPECT_THAT(ErrorOf([] { ReadJson(std::string(1'000'000, '['), "It", [](const Json&) {}); }),
              HasSubstr("nested"));
}

TEST(ParseNumber, ReadsTypedFormsAndNothingElse) {
  for (const char* text : {"-1.25", "−1,25", " - 1.25\u00a0", "-125e-2"})
    EXPECT_EQ(ParseNumber(text), -1.25) << text;
  EXPECT_EQ(ParseNumber("+.5"), 0.5);
  for (const char* text :
       {"", "-", "--1", "+-1", "nan", "inf", "1.2.3", "1,2.3", "12 mm", "0x10"}) {
    EXPECT_EQ(ParseNumber(text), std::nullopt) << text;
  }
}

TEST(ParseDate, ReadsTheUsualSpellings) {
  const Date expected = std::chrono::year{2024} / 3 / 1;
  for (const char* text : {"2024-03-01", "2024/3/1", "20240301", "2024-03-01T09:30:00Z",
                           "1 Mar 2024", "01-MAR-24", "March 1st, 2024", "Friday, 1 March 2024",
                           "01.03.2024", "1/3/24 9:30 AM", "2024年3月1日"}) {
    EXPECT_EQ(ParseDate(text, DateOrder::kDayFirst), expected) << text;
  }
  EXPECT_EQ(ParseDate("3/1/2024", DateOrder::kMonthFirst), expected);
  for (const char* text :
       {"", "45352", "March 2024", "2023-02-29", "13/13/2024", "1/3 9:30", "1/3/202"}) {
    EXPECT_EQ(ParseDate(text, DateOrder::kDayFirst), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace oculax
