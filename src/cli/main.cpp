#include <CLI/CLI.hpp>

#include "cli/check.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/run.h"
#include "cli/setup_commands.h"

namespace cuwhy::cli {
namespace {

std::vector<Command> commands() {
  std::vector<Command> all;
  all.push_back(run_command());
  all.push_back(check_command());
  all.push_back(inspect_command());
  all.push_back(doctor_command());
  all.push_back(explain_command());
  return all;
}

void add_option(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag(option.name, **flag, option.help);
    return;
  }
  CLI::Option* added =
      std::visit([&](auto* target) { return app.add_option(option.name, *target, option.help); }, option.target);
  added->type_name(option.value_name)->required(option.required);
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
}

int dispatch(int argc, char** argv) {
  CLI::App app("Says why a CUDA program fails: the line, the cause and the fix.", "cuwhy");
  app.set_version_flag("--version", "cuwhy " CUWHY_VERSION);
  app.require_subcommand(1);
  const std::vector<Command> all = commands();
  for (const Command& command : all) {
    CLI::App* parser = app.add_subcommand(command.name, command.help);
    for (const Option& option : command.options) add_option(*parser, option);
    if (command.rest)
      parser->positionals_at_end()->add_option("command", *command.rest, "The program and its arguments")->required();
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : give_up(error.what(), "see `cuwhy --help`");
  }
  return std::ranges::find(all, app.get_subcommands().front()->get_name(), &Command::name)->run();
}

}  // namespace
}  // namespace cuwhy::cli

int main(int argc, char** argv) {
  try {
    return cuwhy::cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    return cuwhy::cli::give_up(error.what());
  }
}
