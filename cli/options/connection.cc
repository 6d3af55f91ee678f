#include "cli/options/connection.h"

#include "core/log.h"
#include "core/machine.h"

namespace oculax {

Connection::Connection(const RemoteServer& server, const FundusModelOptions& model) {
  SetLogLevel(LogLevel::kWarning);  // Each answer names its model and device.
  RetainFreedMemory(kRetainedForPhotos);
  Open(server,
       {.fundus = {model.FileOrStarter()}, .engine = model.engine, .limits = {.warm_up = false}});
}

Connection::Connection(const RemoteServer& server, const MyopiaModelFiles& models) {
  Open(server, {.myopia = models});
}

void Connection::Open(const RemoteServer& server, const ModelSources& sources) {
  if (!server.address.empty()) {
    channel_ = Connect(server);
    return;
  }
  models_.emplace(sources);
  gate_.emplace("", models_->monitor());
  channel_ = server_.emplace(*models_, *gate_, "").InProcessChannel();
}

CLI::Option* AddServerOption(CLI::App& app, RemoteServer& server,
                             const std::vector<CLI::Option*>& in_process_only) {
  CLI::Option* address =
      app.add_option("--server", server.address, "Ask this server, and not a model in this process")
          ->type_name("ADDR");
  for (CLI::Option* option : in_process_only) address->excludes(option);
  CLI::Option* key = app.add_option("--tls-key", server.key, "Its private key")->type_name("FILE");
  for (CLI::Option* option :
       {app.add_flag("--tls", server.tls, "Use TLS, and trust the system's authorities"),
        app.add_option("--tls-ca", server.authority, "Use TLS, and trust this authority")
            ->type_name("FILE"),
        app.add_option("--tls-certificate", server.certificate, "This client's certificate")
            ->type_name("FILE")
            ->needs(key),
        key,
        app.add_option("--token-file", server.token_file,
                       "A file that holds this client's bearer token")
            ->type_name("FILE")}) {
    option->needs(address)->group("Connecting to a server");
  }
  return address;
}

}  // namespace oculax
