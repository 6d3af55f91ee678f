#include "models/myopia/treatment.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <sstream>

#include "core/error.h"
#include "core/text.h"

namespace oculax {
namespace {

std::optional<TreatmentKind> KindOf(std::string term) {
  std::erase_if(term, [](unsigned char letter) { return std::isdigit(letter) != 0; });  // A dose.
  if (IsOneOf(term, {"orthok", "orthoklens", "orthoklenses", "orthokeratology", "ok", "oklens",
                     "oklenses", "crt", "角膜塑形镜"}))
    return TreatmentKind::kOrthoK;
  if (IsOneOf(term, {"atropine", "atropin", "lowdoseatropine", "atropinedrops", "阿托品"}))
    return TreatmentKind::kAtropine;
  if (IsOneOf(term, {"spectacles", "glasses", "singlevision", "dims", "hal"}))
    return TreatmentKind::kSpectacles;
  if (IsOneOf(term, {"contactlens", "contactlenses", "contacts", "softcontactlenses"}))
    return TreatmentKind::kContactLenses;
  if (term == "other") return TreatmentKind::kOther;
  return std::nullopt;
}

}  // namespace

std::vector<TreatmentKind> ParseTreatments(const std::string& text) {
  std::string spaced;
  for (const char letter : text)
    spaced += std::string_view("+,;/&").find(letter) == std::string_view::npos
                  ? std::string(1, letter)
                  : " and ";
  std::vector<TreatmentKind> kinds;
  std::string term;
  std::istringstream words(spaced + " and");
  for (std::string word; words >> word;) {
    if (word = Folded(word); word != "and") {
      term += word;
    } else if (const auto kind = KindOf(term)) {
      kinds.push_back(*kind);
      term.clear();
    } else if (IsOneOf(term, {"", "none", "no"}) ||
               ParseNumber(term)) {  // The last is half of "0,01%".
      term.clear();
    } else {
      throw Error(Code::kInvalidInput,
                  "treatment must be none, or any of ortho-K, atropine, spectacles, contact lenses "
                  "and other, but is {}.",
                  Quoted(text));
    }
  }
  return kinds;
}

}  // namespace oculax
