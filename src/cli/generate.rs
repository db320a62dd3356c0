//! Completions and the man page, made from the same definitions as `--help`.

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;
use clap_mangen::roff::Roff;

use crate::ui;

/// Print completions for a shell
#[derive(Args)]
#[command(after_help = "Example:\n  omni completions fish > ~/.config/fish/completions/omni.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, all: &clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut public_commands(all), "omni", &mut script);
        ui::out(String::from_utf8(script)?.trim_end());
        Ok(())
    }
}

/// Print the man page
#[derive(Args)]
#[command(after_help = "Example:\n  omni man | man -l -")]
pub struct Man;

impl Man {
    /// Prints a single page that covers every command, so that there is only one file to install.
    pub fn run(self, all: &clap::Command) -> Result<()> {
        let mut omni = public_commands(all);
        omni.build();
        let mut page = Vec::new();
        let top = clap_mangen::Man::new(omni.clone());
        top.render_title(&mut page)?;
        top.render_name_section(&mut page)?;
        top.render_synopsis_section(&mut page)?;
        top.render_description_section(&mut page)?;
        let mut commands = Roff::new();
        for (index, command) in std::iter::once(&omni).chain(omni.get_subcommands()).enumerate() {
            let (title, help) = match index {
                0 => ("OVERVIEW".to_owned(), command.clone().render_long_help()),
                _ => (format!("omni {}", command.get_name()), command.clone().term_width(72).render_long_help()),
            };
            commands.control("SH", [title.as_str()]).control("nf", []);
            help.to_string().lines().for_each(|line| _ = commands.text([clap_mangen::roff::roman(line)]));
            commands.control("fi", []);
        }
        commands.to_writer(&mut page)?;
        ui::out(String::from_utf8(page)?.trim_end());
        Ok(())
    }
}

fn public_commands(all: &clap::Command) -> clap::Command {
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let shown = shown.map(|command| command.clone().term_width(100));
    let bare =
        clap::Command::new("omni").version(env!("CARGO_PKG_VERSION")).term_width(100).disable_help_subcommand(true);
    bare.about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .subcommands(shown)
}
