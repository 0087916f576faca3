use serde_json::json;

use super::{hook, installed, slash};
use crate::support::{AWKWARD_NOTE, Scratch, has};

#[test]
fn the_hook_speaks_when_the_newest_notice_in_the_conversation_is_not_current() {
    let scratch = Scratch::new();
    let ask = |told: Option<&str>, parent: Option<&str>| {
        hook(
            &scratch,
            "opencode",
            &json!({"after": "assistant", "told": told, "session_id": "ses_1", "parent_id": parent}),
        )
    };
    scratch.set_state("afk", Some("dinner"), 7);
    let away = ask(None, None);
    has(&away, &["[AFKSwitch g7]"]);
    assert_eq!(ask(Some(&away), None), "");
    has(&ask(None, Some("ses_0")), &["[AFKSwitch g7]", "your parent agent"]);
    scratch.write("home/.afkswitch/rings/ses_1", "1");
    has(&ask(Some(&away), None), &["afkswitch msg wait"]);

    scratch.set_state("available", None, 8);
    let back = ask(Some(&away), None);
    has(&back, &["status: available"]);
    assert_eq!([ask(Some(&back), None), ask(None, None)], ["", ""]);
}

#[test]
fn only_our_commands_save() {
    let scratch = Scratch::new();
    assert_eq!(slash(&scratch, "opencode", &json!({"command": "init", "arguments": "/afk"})).ok(), "");
    let typed = json!({"command": "afk", "arguments": format!(" {AWKWARD_NOTE}\n")});
    has(&slash(&scratch, "opencode", &typed).ok(), &["status: afk", "Away since"]);
    assert_eq!(scratch.state()["context"], AWKWARD_NOTE);
}

#[test]
fn doctor_notices_an_edited_plugin_and_plugins_turned_off() {
    let mut scratch = installed("opencode");
    scratch.set("OPENCODE_PURE", "false");
    scratch.run(&["doctor"]).ok();
    scratch.set("OPENCODE_PURE", "true");
    let plugin = "home/.config/opencode/plugins/afkswitch.ts";
    scratch.write(plugin, scratch.read(plugin) + "}");
    has(&scratch.run(&["doctor"]).failed(), &["stale, edited or missing", "turns all plugins off"]);
}
