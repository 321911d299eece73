//! `manual` and `completions`, which packages are built with.

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;

use super::{Command, print};
use crate::files::InFile;

#[derive(clap::Args)]
pub struct Manual {
    /// The directory to write a page for each command into
    out: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<()> {
        std::fs::create_dir_all(&self.out).in_file(&self.out)?;
        Ok(clap_mangen::generate_to(Command::command(), &self.out).in_file(&self.out)?)
    }
}

#[derive(clap::Args)]
pub struct Completions {
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "tablesight", &mut script);
        print::line(String::from_utf8(script)?.trim_end())
    }
}
