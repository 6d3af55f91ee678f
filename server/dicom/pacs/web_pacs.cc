#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "preprocessing/photo.h"
#include "server/dicom/pacs/answers.h"
#include "server/dicom/pacs/multipart.h"
#include "server/dicom/pacs/web_client.h"

namespace oculax::dicom {
namespace {

constexpr const char* kAcceptJson = "Accept: application/dicom+json";
constexpr const char* kCheckUrl =
    " Is the URL that of its DICOMweb service, such as .../dicom-web?";
constexpr int kPage = 1000;
constexpr std::array kLevels{"/studies", "/series", "/instances"};

std::string Key(const DcmTagKey& tag) {
  return std::format("{:04X}{:04X}", tag.getGroup(), tag.getElement());
}

Json ValuesIn(const Json& object, const DcmTagKey& tag) {
  return object.value(Key(tag), Json::object()).value("Value", Json::array());
}

std::string TextIn(const Json& object, const DcmTagKey& tag) {
  if (tag == DCM_SpecificCharacterSet) return "";  // JSON is UTF-8, whatever that says.
  std::string text;
  for (const Json& value : ValuesIn(object, tag)) {
    if (!value.is_null())
      text += '\\' + (value.is_string() ? value.get<std::string>() : value.dump());
  }
  return text.empty() ? text : std::string(Trimmed(std::string_view(text).substr(1)));
}

// The parser's own words could quote a patient.
void ReadAnswer(const std::string& body, const std::function<void(const Json&)>& read) try {
  ReadJson(body, "", read);
} catch (const Error&) {
  throw Error(Code::kFailed, "The PACS's answer is not DICOM JSON.{}", kCheckUrl);
}

class WebLink final : public Link {
 public:
  WebLink(const PacsSettings& settings, const std::stop_token& stop)
      : reading_(settings, stop), writing_(settings, stop) {}

  // A server may send less than was asked for without saying so. Only a page with nothing new is
  // the last.
  Matches Find(const Query& query) override {
    const int depth = query.within.depth();
    std::string path = std::format("{}{}?limit={}", PathOf(query.within), kLevels.at(depth), kPage);
    if (depth == 0)
      path += std::format("&StudyDate={}&ModalitiesInStudy={}", DateRange(query),
                          reading_.Escaped(query.modality));
    Matches matches;
    std::set<std::string> seen;
    for (std::size_t offset = 0, before = 1;
         std::exchange(before, seen.size()) != seen.size() && !matches.cut;) {
      const WebReply reply =
          reading_.Send({std::format("{}&offset={}", path, offset), {kAcceptJson}});
      if (reply.status == 413) return {.cut = true};
      if (reply.status == 204 || (reply.status == 404 && depth > 0)) break;
      if (reply.status != 200) {
        throw Error(reply.status >= 500 ? Code::kUnavailable : Code::kFailed,
                    "The PACS answered a query with HTTP {}.{}", reply.status,
                    reply.status < 500 ? kCheckUrl : "");
      }
      if (reply.body.empty()) break;
      ReadAnswer(reply.body, [&](const Json& page) {
        for (const Json& object : page.get_ref<const Json::array_t&>()) {
          ++offset;
          auto match =
              MatchFrom(query.within, [&](const DcmTagKey& tag) { return TextIn(object, tag); });
          if (match && seen.insert(PathOf(match->place)).second)
            matches.found.push_back(std::move(*match));
        }
      });
      matches.cut = offset > kMostMatches;
    }
    return matches;
  }

  bool Retrieve(const Place& place, const TakeObject& take) override {
    std::optional<MultipartReader> parts;
    const WebReply reply = reading_.Send(
        {.path = PathOf(place),
         .headers = {R"(Accept: multipart/related; type="application/dicom"; transfer-syntax=*)"},
         .stream = [&](std::string_view type, std::string_view bytes) {
           if (!parts) parts.emplace(type, kMaxPhotoBytes, take);
           parts->Feed(bytes);
         }});
    return reply.status == 200 && parts && parts->closed();
  }

  void Store(std::string_view file) override {
    const std::string boundary = Sha256(file);  // No file holds its own hash.
    const std::string body = std::format(
        "--{0}\r\nContent-Type: application/dicom\r\n\r\n{1}\r\n--{0}--\r\n", boundary, file);
    const WebReply reply = writing_.Send(
        {kLevels[0],
         {kAcceptJson,
          R"(Content-Type: multipart/related; type="application/dicom"; boundary=)" + boundary},
         body});
    std::optional<unsigned> failure;
    const bool explains = reply.status == 200 || reply.status == 202 || reply.status == 409;
    if (explains && !reply.body.empty()) {
      ReadAnswer(reply.body, [&](const Json& answer) {
        for (const Json& failed : ValuesIn(answer, DCM_FailedSOPSequence))
          failure = static_cast<unsigned>(
              ParseNumber(TextIn(failed, DCM_FailureReason)).value_or(0xC000));
      });
    }
    if (failure) {
      RequireStored(*failure);
    } else if (reply.status / 100 != 2) {
      const bool lasting =
          reply.status == 400 || reply.status == 409 || reply.status == 413 || reply.status == 415;
      throw Error(lasting ? Code::kInvalidInput : Code::kUnavailable,
                  "The PACS answered with HTTP {}.", reply.status);
    }
  }

 private:
  // Never from a RetrieveURL in an answer, which could name another host.
  std::string PathOf(const Place& place) const {
    const std::array uids{&place.study, &place.series, &place.instance};
    std::string path;
    for (int i = 0; i < place.depth(); ++i)
      path += std::format("{}/{}", kLevels.at(i), reading_.Escaped(*uids.at(i)));
    return path;
  }

  WebClient reading_;
  WebClient writing_;
};

}  // namespace

Pacs OpenWebPacs(const PacsSettings& settings, const std::stop_token& stop) {
  if (settings.address.find_first_of("@?#") != std::string::npos) {
    throw Error(Code::kUsage,
                "The URL of {} may hold no login or query. Put a login in an authorization file.",
                settings.flag);
  }
  return [kept = std::make_shared<PacsSettings>(settings), stop] {
    return std::make_unique<WebLink>(*kept, stop);
  };
}

}  // namespace oculax::dicom
