#include "models/engines/torchscript/torch_engines.h"

extern "C" const oculax::TorchLibrary* OculaxTorchLibrary() {
  using namespace oculax;
  static const TorchLibrary library{MakeReferenceEngine, MakeTorchScriptEngine, ScriptArchive,
                                    ArchiveWithCard,     TorchCudaProblem,      MakePruner,
                                    WriteOnnxFeatures};
  return &library;
}
