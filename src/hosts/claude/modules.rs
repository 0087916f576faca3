//! The two modules that Claude Code loads. A plugin can have only one, so the phone module is a plugin of its own.

use camino::Utf8Path;

use crate::install::layout::{self, Folder, Options};
use crate::install::programs::Programs;
use crate::sys::text::json_string;

const PHONE_PLUGIN: &str = "afkswitch-phone";
pub const PHONE_PLUGIN_ID: &str = "afkswitch-phone@skills-dir";

/// The host writes these beside a module when it loads that.
pub const GENERATED: &[&str] = &[".claude-plugin/types", "tsconfig.json"];

const PRESENCE: (&str, &str) = ("hooks/presence.ts", include_str!("../../../hooks/presence.ts"));

/// The files of the switch, for the main plugin's folder.
pub fn switch_files(programs: &Programs, is_wanted: bool) -> Vec<(&'static str, Option<String>)> {
    fill_in(&[PRESENCE, ("hooks/switch.tsx", include_str!("../../../hooks/switch.tsx"))], programs, is_wanted)
}

/// The phone plugin's folder, which lies beside that of the main plugin.
pub fn phone_plugin(main_plugin: &Utf8Path, options: &Options) -> Folder {
    let sources = [
        PRESENCE,
        ("hooks/phone/turns.ts", include_str!("../../../hooks/phone/turns.ts")),
        ("hooks/phone/wake.ts", include_str!("../../../hooks/phone/wake.ts")),
        ("hooks/phone/orders.ts", include_str!("../../../hooks/phone/orders.ts")),
        ("hooks/phone/standby.ts", include_str!("../../../hooks/phone/standby.ts")),
        ("hooks/phone/register.tsx", include_str!("../../../hooks/phone/register.tsx")),
        ("hooks/claude-phone.json", include_str!("../../../hooks/claude-phone.json")),
        (".claude-plugin/plugin.json", include_str!("../../../manifests/claude/phone-plugin.json")),
    ];
    let mut files = fill_in(&sources, &options.programs, options.standby);
    files.push((".gitignore", (options.standby && options.project).then(|| "*\n".into())));
    Folder { path: main_plugin.with_file_name(PHONE_PLUGIN), files, generated: GENERATED }
}

pub fn is_phone_plugin(folder: &Utf8Path) -> bool {
    folder.ends_with(PHONE_PLUGIN) && layout::is_ours(folder)
}

/// Puts the path of afkswitch into each source, or leaves them all out.
fn fill_in(
    sources: &[(&'static str, &str)],
    programs: &Programs,
    is_wanted: bool,
) -> Vec<(&'static str, Option<String>)> {
    let program = format!("const AFKSWITCH = {}", json_string(programs.afkswitch.as_str()));
    let filled = |source: &str| source.replace("const AFKSWITCH = 'afkswitch'", &program);
    sources.iter().map(|&(name, source)| (name, is_wanted.then(|| filled(source)))).collect()
}
