#include <fstream>
#include <iostream>

#include "cli/batch/photo_list.h"
#include "cli/commands/commands.h"
#include "cli/options/options.h"
#include "cli/output/outputs.h"
#include "core/error.h"
#include "models/compression.h"
#include "models/export.h"
#include "models/myopia/tabular_file.h"

namespace oculax {
namespace {

struct ModelOptions {
  FundusModelOptions model;
  std::filesystem::path card;
  std::filesystem::path weights;
  std::filesystem::path compressed;
  std::filesystem::path onnx;
  std::filesystem::path out;
  std::vector<std::filesystem::path> photos;
  bool int8 = false;
  bool deflate = false;
  bool overwrite = false;

  Card ReadCard() const { return ParseWrittenCard(ReadFile(card, 16 * kMiB)); }
  Output Checked(std::string_view flag, const std::filesystem::path& path, std::string kind,
                 const std::vector<std::filesystem::path>& inputs) const {
    Output output{.flag = flag,
                  .path = path,
                  .kind = std::move(kind),
                  .source = SourceAt({inputs.front()}),
                  .access = Access::kShared};
    RequireSafeOutputs({output}, inputs, overwrite);
    return output;
  }
};

std::string CardOf(const std::filesystem::path& model) {
  if (std::ifstream(model).peek() == '{')
    return ReadTabularModel(model, "", [](const Json& /*parameters*/) {}).json;
  return CardJson(ModelFile::Open(model).card(), CardDetail::kForPeople);
}

std::string DecodingVerdict(const Card& card) {
  if (AllowsReducedDecoding(card)) return "on.";
  if (!card.shortcuts) return "off. Give --photos to measure it.";
  const EstimateShift& shift = card.shortcuts->large_jpegs;
  return std::format(
      "off. On {} large JPEGs, it moves the estimate {} mm on average, with a bias of {}.",
      shift.photos, shift.mean_mm, shift.bias_mm);
}

void Export(const ModelOptions& options) {
  if (options.weights.empty() && options.onnx.empty())
    throw Error(Code::kUsage, "Give --weights, --onnx or both.");
  const std::filesystem::path model = options.model.FileOrStarter();
  const Output onnx = options.Checked("--onnx", options.onnx, "export to ONNX", {model});
  const Output weights =
      options.Checked("--weights", options.weights, "export of weights", {model});
  const Output card = options.Checked("--card", options.card, "export of a card", {model});
  const Output compressed =
      options.Checked("--compressed", options.compressed, "export of compressed weights", {model});
  RequireSafeOutputs({onnx, weights, card, compressed}, {}, /*overwrite=*/true);
  const ModelFile file = ModelFile::Open(model);
  if (file.card().IsForeign())
    throw Error(Code::kFailed, "oculax does not know the weights of a wrapped module.");
  if (!options.compressed.empty() && !file.card().compression)
    throw Error(Code::kFailed, "The model has no compressed network.");
  compressed.Write(file.ReadCompressed());
  if (!options.onnx.empty()) onnx.Write(ToOnnx(file));
  if (!options.weights.empty())
    weights.Write(
        ToSafetensors(file.ReadWeights(), options.int8 ? Storage::kInt8 : Storage::kFloat32));
  card.Write(CardJson(file.card(), CardDetail::kForImport));
}

}  // namespace

void AddModel(CLI::App& app) {
  const auto options = std::make_shared<ModelOptions>();
  CLI::App& model =
      *app.add_subcommand("model", "Show any model's card; import, export or wrap a fundus model")
           ->require_subcommand(1);
  const auto add = [&](const char* name, const char* help, const char* example) {
    return model.add_subcommand(name, help)
        ->footer(std::format("Example:\n  oculax model {} {}", name, example));
  };

  CLI::App* show = add("show", "Print a model's card as JSON", "site.pt");
  show->callback([options] { std::cout << CardOf(options->model.FileOrStarter()); });

  CLI::App* to_weights =
      add("export", "Write a model as ONNX, or its weights as safetensors under timm's names",
          "site.pt --weights site.safetensors --card card.json");
  to_weights->add_option("--weights", options->weights, "The safetensors file to write");
  to_weights->add_option("--onnx", options->onnx, "The ONNX file to write");
  to_weights->add_option("--card", options->card, "Also write the card here");
  to_weights->add_option("--compressed", options->compressed,
                         "Also write the compressed network's tensors here");
  to_weights->add_flag("--int8", options->int8,
                       "Round the wide convolutions to 8 bits, for a quarter of the size");
  to_weights->callback([options] { Export(*options); });
  for (CLI::App* command : {show, to_weights})
    command->add_option("model", options->model.file, "The model; the starter by default");

  CLI::App* from_weights = add("import", "Make a model from safetensors weights and a card",
                               "--weights site.safetensors --card card.json --out site.pt");
  from_weights->add_option("--weights", options->weights, "The backbone's and the head's tensors")
      ->required();
  from_weights
      ->add_option("--photos", options->photos,
                   "20 or more real photos, or folders, on which to check that the fast path keeps "
                   "the answer. With 60, it also compresses the network")
      ->type_name("PATH");
  from_weights->add_option("--compressed", options->compressed,
                           "What `model export --compressed` wrote");
  from_weights->add_flag("--deflate", options->deflate,
                         "Halve the file, if the weights were exported with --int8");
  from_weights->callback([options] {
    const Output out = options->Checked("--out", options->out, "imported model",
                                        {options->weights, options->card});
    const ModelFile file = ExportModel(
        options->ReadCard(), FromSafetensors(ReadFile(options->weights, kMaxModelBytes)),
        FindPhotos(options->photos),
        options->compressed.empty() ? "" : ReadFile(options->compressed, kMaxModelBytes));
    out.Write(options->deflate ? file.Deflated() : file.bytes());
    std::cout << std::format("Reduced precision: {}. Reduced JPEG decoding: {}. Compression: {}.\n",
                             AllowsReducedPrecision(file.card()) ? "on" : "off",
                             AllowsReducedDecoding(file.card()) ? "on" : "off",
                             AllowsCompression(file.card()) ? "on" : "off");
  });

  CLI::App* wrap = add(
      "wrap", "Give a card to an ONNX or TorchScript regressor from elsewhere. This runs its code",
      "theirs.onnx --card card.json --out model.onnx");
  wrap->add_option("module", options->model.file, "The ONNX or TorchScript file")->required();
  wrap->add_option("--photos", options->photos,
                   "20 or more large JPEGs, or folders, on which to check that decoding them at "
                   "reduced scale keeps the answer")
      ->type_name("PATH");
  wrap->callback([options] {
    const Output out = options->Checked("--out", options->out, "wrapped model",
                                        {options->model.file, options->card});
    const ModelFile file = WrapForeignModel(
        options->ReadCard(), ReadForeignModel(options->model.file), FindPhotos(options->photos));
    out.Write(file.bytes());
    std::cout << "Reduced JPEG decoding: " << DecodingVerdict(file.card()) << '\n';
  });
  for (CLI::App* command : {to_weights, from_weights, wrap})
    AddOverwriteOption(*command, options->overwrite);
  for (CLI::App* command : {from_weights, wrap}) {
    command->add_option("--card", options->card, "The card, as JSON")->required();
    command->add_option("--out", options->out, "The model to write")->required();
  }
}

}  // namespace oculax
