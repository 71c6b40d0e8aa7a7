#include "cli/manual.h"

#include <fmt/format.h>

#include <map>
#include <memory>

namespace cuwhy::cli {
namespace {

using Commands = std::vector<Command>;

std::string escaped(std::string_view text, const std::map<char, std::string_view>& spellings) {
  std::string out;
  for (const char byte : text) out += spellings.contains(byte) ? spellings.at(byte) : std::string_view(&byte, 1);
  return out;
}

std::vector<Option> listed(const Command& command) {
  std::vector<Option> options = command.options;
  std::erase_if(options, [](const Option& option) { return option.help.empty(); });
  return options;
}

bool takes_path(const Option& option) {
  return option.value_name == "FILE" || option.value_name == "PATH" || option.value_name == "FOLDER" ||
         option.value_name.ends_with(".json");
}

// Where it offers nothing, bash offers files.
std::string for_bash(const Commands& all) {
  std::string names, cases;
  for (const Command& command : all) {
    names += command.name + " ";
    std::string words = "--help";
    for (const Option& option : listed(command)) {
      if (option.is_named()) words += " " + option.name;
      if (option.choices.empty()) continue;
      cases += fmt::format("    {}:{}:*) words='{}' ;;\n", command.name, option.is_named() ? option.name : command.name,
                           fmt::join(option.choices, " "));
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command.name, words);
  }
  return fmt::format(R"sh(_cuwhy() {{
  local words=
  case ${{COMP_WORDS[1]}}:$3:$2 in
{}  esac
  ((COMP_CWORD == 1)) && words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _cuwhy cuwhy
)sh",
                     cases, names);
}

std::string for_zsh(const Commands& all) {
  const auto quoted = [](std::string_view text) {
    return escaped(text, {{'\'', "'\\''"}, {'[', "\\["}, {']', "\\]"}, {':', "\\:"}});
  };
  std::string names, cases;
  for (const Command& command : all) {
    names += fmt::format("    '{}:{}'\n", command.name, quoted(command.help));
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const Option& option : listed(command)) {
      const std::string value =
          fmt::format(":{}:{}", quoted(option.value_name),
                      !option.choices.empty() ? fmt::format("({})", fmt::join(option.choices, " "))
                      : takes_path(option)    ? "_files"
                                              : " ");
      cases += option.is_named() ? fmt::format(" \\\n    '*{}[{}]{}'", option.name, quoted(option.help),
                                               option.takes_next_word() ? value : "")
                                 : fmt::format(" \\\n    '*{}'", value);
    }
    cases += command.rest ? " \\\n    '*::command:_normal' ;;\n" : " ;;\n";
  }
  return fmt::format(R"sh(#compdef cuwhy
if ((CURRENT == 2)); then
  local -a subcommands=(
{}  )
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)sh",
                     names, cases);
}

std::string for_fish(const Commands& all) {
  const auto quoted = [](std::string_view text) { return escaped(text, {{'\'', "\\'"}}); };
  std::string script;
  for (const Command& command : all) {
    script += fmt::format("complete -c cuwhy -n __fish_use_subcommand -f -a {} -d '{}'\n", command.name,
                          quoted(command.help));
    for (const Option& option : listed(command)) {
      if (!option.is_named() && option.choices.empty()) continue;
      script += fmt::format("complete -c cuwhy -n '__fish_seen_subcommand_from {}' -d '{}'", command.name,
                            quoted(option.help));
      if (option.is_named()) script += " -l " + option.name.substr(2);
      if (option.takes_next_word()) script += takes_path(option) ? " -r" : " -x";
      script += option.choices.empty() ? "\n" : fmt::format(" -a '{}'\n", fmt::join(option.choices, " "));
    }
  }
  return script;
}

std::string man_page(const Commands& all) {
  const auto text = [](std::string_view plain) { return "\\&" + escaped(plain, {{'-', "\\-"}, {'`', "\\(ga"}}); };
  std::string synopsis, sections;
  for (const Command& command : all) {
    synopsis += fmt::format("\\fBcuwhy {}\\fR [\\fIOPTIONS\\fR]", command.name);
    sections += fmt::format(".SS {}\n{}.\n", command.name, text(command.help));
    for (const Option& option : listed(command)) {
      const std::string value =
          text(option.choices.empty() ? option.value_name : fmt::format("{}", fmt::join(option.choices, "|")));
      if (!option.is_named()) synopsis += fmt::format(" \\fI{}\\fR", value);
      const std::string names = option.short_name.empty() ? option.name : option.short_name + ", " + option.name;
      const char* form = !option.is_named()          ? "\\fI{1}\\fR"
                         : option.bare_value.empty() ? "\\fB{0}\\fR \\fI{1}\\fR"
                                                     : "\\fB{0}\\fR[=\\fI{1}\\fR]";
      sections += fmt::format(".TP\n{}\n{}.\n", fmt::format(fmt::runtime(form), text(names), value), text(option.help));
    }
    synopsis += command.rest ? " [\\-\\-] \\fICOMMAND\\fR...\n.br\n" : "\n.br\n";
  }
  return fmt::format(R"(.TH CUWHY 1 "" "cuwhy {}"
.SH NAME
cuwhy \- {}
.SH SYNOPSIS
{}.SH COMMANDS
{}.SH EXIT STATUS
0 with no error, 1 with errors, 2 when cuwhy could not do the job.
\fBrun\fR keeps a program's own failing status.
.SH SEE ALSO
The manual is in \fIshare/doc/cuwhy\fR, beside the folder of the program.
)",
                     CUWHY_VERSION, purpose, synopsis, sections);
}

int print(const std::string& text) {
  fmt::print("{}", text);
  return 0;
}

}  // namespace

Command completion_command(const Commands& all) {
  const auto shell = std::make_shared<std::string>();
  return {"completion",
          "Print the completion script for a shell",
          {{"shell", "SHELL", "The shell", shell.get(), true, {"bash", "zsh", "fish"}}},
          [shell, &all] {
            return print((*shell == "bash" ? for_bash : *shell == "zsh" ? for_zsh : for_fish)(all));
          }};
}

Command manual_command(const Commands& all) {
  return {"manual", "Print the man page, in roff", {}, [&all] { return print(man_page(all)); }};
}

}  // namespace cuwhy::cli
