#include <CLI/CLI.hpp>

#include "cli/check.h"
#include "cli/command.h"
#include "cli/manual.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/setup_commands.h"
#include "run/program.h"

namespace cuwhy::cli {
namespace {

CLI::Option* add_target(CLI::App& app, const Option& option) {
  const std::string names = option.short_name.empty() ? option.name : option.short_name + "," + option.name;
  if (bool* const* flag = std::get_if<bool*>(&option.target)) return app.add_flag(names, **flag, option.help);
  if (!option.bare_value.empty())
    return app.add_flag(names + "{" + option.bare_value + "}", *std::get<std::string*>(option.target), option.help);
  return std::visit([&](auto* target) { return app.add_option(names, *target, option.help); }, option.target)
      ->type_name(option.value_name);
}

void add_option(CLI::App& app, const Option& option) {
  CLI::Option* added = add_target(app, option)->required(option.required);
  if (option.is_named()) added->allow_extra_args(false);
  if (option.help.empty()) added->group("");
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  if (std::holds_alternative<uint64_t*>(option.target))
    added->check([](const std::string& value) {
      return value.find_first_not_of("0123456789") == std::string::npos ? "" : "must be a whole number, 0 or more";
    });
}

// `cuwhy [OPTIONS] PROGRAM` is short for `cuwhy run`, so that it can stand where compute-sanitizer stood.
bool implies_run(const std::string& word, const std::vector<Command>& all) {
  if (std::ranges::count(all, word, &Command::name) != 0) return false;
  if (word == "-h" || word == "--help" || word == "--version") return false;
  return word.starts_with('-') || word.find('/') != std::string::npos || run::find_program(word);
}

int dispatch(std::vector<std::string> words) {
  std::vector<Command> all;
  all = {run_command(),     check_command(),  inspect_command(),       doctor_command(),
         explain_command(), report_command(), completion_command(all), manual_command(all)};
  CLI::App app(purpose, "cuwhy");
  app.set_version_flag("--version", "cuwhy " CUWHY_VERSION);
  app.require_subcommand(1);
  for (const Command& command : all) {
    CLI::App* parser = app.add_subcommand(command.name, command.help);
    for (const Option& option : command.options) add_option(*parser, option);
    if (command.rest)
      parser->positionals_at_end()->add_option("command", *command.rest, "The program and its arguments")->required();
  }
  if (!words.empty() && implies_run(words[0], all)) words.insert(words.begin(), "run");
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : give_up(error.what(), "see `cuwhy --help`");
  }
  return std::ranges::find(all, app.get_subcommands().front()->get_name(), &Command::name)->run();
}

}  // namespace
}  // namespace cuwhy::cli

int main(int argc, char** argv) {
  try {
    return cuwhy::cli::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    return cuwhy::cli::give_up(error.what());
  }
}
