//! The `afk` and `back` commands in commands/, in pieces, for hosts that declare commands in another format.

/// By this line the installer knows a single file as its own.
pub const WRITTEN: &str = "Written by `afkswitch install`. `afkswitch uninstall` removes this file.";

/// One of our commands, as its Markdown file describes it.
pub struct Skill {
    pub name: &'static str,
    text: &'static str,
}

pub static ALL: [Skill; 2] = [
    Skill { name: "afk", text: include_str!("../../commands/afk.md") },
    Skill { name: "back", text: include_str!("../../commands/back.md") },
];

impl Skill {
    pub fn description(&self) -> &'static str {
        self.text.lines().find_map(|line| line.strip_prefix("description: ")).expect("each command has a description")
    }

    /// What the model reads.
    pub fn body(&self) -> &'static str {
        self.text.split_once("\n---\n").expect("each command has front matter").1.trim_end()
    }
}
