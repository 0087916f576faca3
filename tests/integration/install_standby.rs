//! What makes a host start a standby for the watch: Claude Code's phone plugin, and the MCP server in Codex's config.

use serde_json::{Value, json};

use crate::support::{AFKSWITCH, Scratch, has};

const BOTH: &[&str] = &["install", "--host", "claude", "--host", "codex"];
const CONFIG: &str = "home/.codex/config.toml";
const MESSAGING: &str = "home/.afkswitch/messaging.json";
const PHONE_PLUGIN: &str = "home/.claude/skills/afkswitch-phone";

fn with_messaging() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(MESSAGING, r#"{"transport": "slack"}"#);
    scratch
}

fn server(scratch: &Scratch) -> Value {
    let config: Value = toml::from_str(scratch.read(CONFIG).trim_start_matches('\u{feff}')).unwrap();
    config["mcp_servers"]["afkswitch"].clone()
}

#[test]
fn the_standby_comes_and_goes_with_a_transport_that_has_a_watch() {
    let scratch = Scratch::new();
    let installed = || [PHONE_PLUGIN, CONFIG].map(|path| scratch.path(path).exists());
    scratch.run(BOTH).ok();
    assert_eq!((installed(), scratch.path("home/.afkswitch").exists()), ([false; 2], false));
    for (settings, has_watch) in [
        (r#"{"transport": "telegram"}"#, true),
        (r#"{"transport": "slack-mcp"}"#, false),
        ("{}", true),
        ("\u{feff}{\" Transport\": \"Slack-MCP \"}\r\n", false),
        (r#"{"transport": "imessage"}"#, true),
    ] {
        scratch.write(MESSAGING, settings);
        scratch.run(&["install"]).ok();
        assert_eq!(installed(), [has_watch; 2], "{settings}");
    }
    let server = server(&scratch);
    assert_eq!(server["command"], AFKSWITCH);
    assert_eq!(server["args"], json!(["msg", "watch", "--standby", "--mcp"]));
    has(&server["env_vars"].to_string(), &["SLACK_BOT_TOKEN", "TELEGRAM_BOT_TOKEN", "AFKSWITCH_STATE_DIR"]);
    has(&scratch.read(&format!("{PHONE_PLUGIN}/hooks/phone/standby.ts")), &[AFKSWITCH]);
    assert_eq!(scratch.run(&["install"]).ok().matches("already up to date").count(), 2);

    scratch.run(&["uninstall"]).ok();
    let left: Vec<_> = scratch.path("home").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, [".afkswitch"]);
}

#[test]
fn doctor_sends_an_install_from_before_the_standby_to_one_install() {
    let scratch = Scratch::new();
    scratch.write(MESSAGING, r#"{"transport": "slack-mcp"}"#);
    scratch.run(BOTH).ok();
    scratch.write(MESSAGING, r#"{"transport": "slack"}"#);
    std::fs::remove_dir(scratch.path("home/.afkswitch/rings")).unwrap();
    let doctor = scratch.run(&["doctor"]).failed();
    for problem in ["Claude Code lacks what starts the watch", "Codex lacks what starts the watch", "rings is missing"]
    {
        has(doctor.split_once(problem).unwrap_or_else(|| panic!("{doctor}")).1, &["Run `afkswitch install`"]);
    }
    assert!(!doctor.contains("stale"), "{doctor}");

    let before = scratch.files("home");
    has(
        &scratch.run(&["install", "--dry-run"]).ok(),
        &["afkswitch-phone", "config.toml", "+ mcp_servers.afkswitch.args"],
    );
    assert!(scratch.files("home") == before && !scratch.path("home/.afkswitch/rings").exists());
    scratch.run(&["install"]).ok();
    let doctor = scratch.run(&["doctor"]).stdout;
    assert!(["starts the watch", "rings", "stale"].iter().all(|problem| !doctor.contains(problem)), "{doctor}");
}

#[test]
fn a_config_comes_back_byte_for_byte_however_it_was_saved() {
    let saved = [
        "",
        "\n",
        "model = 'x'",
        "model = 'x'\n\n\n",
        "\u{feff}model = 'x'\r\n\r\n[features]\r\nhooks = true\r\n",
        "model = 'x'\r\nmixed = 1\n# a last comment",
        "# only a comment\n",
        "notes = '''\n[mcp_servers.afkswitch]\nargs = ['--standby']\n'''\n",
        "mcp_servers.docs.command = 'docs'\n",
        "[mcp_servers]\ndocs = { command = 'docs' }\n",
        "[mcp_servers.docs]\ncommand = 'döcs'\n\n[mcp_servers.docs.env]\nKEY = 'SECRET'\n\n[[skills.config]]\nwhen = 2026-01-02\n",
    ];
    for saved in saved {
        let scratch = with_messaging();
        scratch.write(CONFIG, saved);
        assert!(!scratch.run(&["install", "--host", "codex", "--dry-run"]).ok().contains("SECRET"));
        scratch.run(&["install", "--host", "codex"]).ok();
        assert_eq!(server(&scratch)["command"], AFKSWITCH, "{saved:?}");
        assert!(scratch.read(CONFIG).starts_with(saved.trim_end()), "{saved:?}");
        scratch.run(&["uninstall"]).ok();
        assert_eq!(scratch.read(CONFIG), saved);
        assert_eq!(scratch.files("home/.codex").len(), 1);
    }
}

#[test]
fn what_codex_and_the_user_add_to_the_config_is_kept() {
    let scratch = with_messaging();
    scratch.write(CONFIG, "model = 'x'\n");
    scratch.run(&["install", "--host", "codex"]).ok();
    let edited = scratch
        .read(CONFIG)
        .replace(&format!("command = \"{AFKSWITCH}\""), "enabled = false\n# My note.")
        .replace("\"CODEX_HOME\", ", "\n  'BW_SESSION', # mine\n");
    let later = "\n# About trust.\n[projects.'/work']\ntrust_level = 'trusted'\n";
    scratch.write(CONFIG, format!("{edited}{later}\n[mcp_servers.afkswitch.env]\nA.B = 'c'\n"));
    has(&scratch.run(&["doctor"]).failed(), &["stale, edited or missing", "config.toml"]);

    scratch.run(&["install"]).ok();
    let server = server(&scratch);
    assert_eq!([&server["command"], &server["enabled"]], [&json!(AFKSWITCH), &json!(false)]);
    has(&server["env_vars"].to_string(), &["BW_SESSION", "CODEX_HOME"]);
    has(&scratch.read(CONFIG), &["# My note.", later, "A.B = 'c'"]);
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.read(CONFIG), format!("model = 'x'\n{later}"));
}

#[test]
fn a_config_that_cannot_take_the_server_is_named_and_nothing_changes() {
    for (saved, cause) in [
        (&b"mcp_servers = { docs = { command = 'docs' } }\n"[..], "Give each server a table of its own"),
        (b"mcp_servers = 3\n", "Give each server a table of its own"),
        (b"[mcp_servers.afkswitch]\ncommand = 'theirs'\n", "called afkswitch that is not ours"),
        (b"model = 'x'\nmodel = \n", "at line 2"),
        (b"# caf\xe9\n", "UTF-8"),
    ] {
        let scratch = with_messaging();
        scratch.write(CONFIG, saved);
        let before = scratch.files("home");
        has(&scratch.run(BOTH).failed(), &["config.toml", cause]);
        scratch.run(&["uninstall"]).ok();
        assert_eq!(scratch.files("home"), before);
    }
}

#[test]
fn the_phone_plugin_goes_beside_a_project_or_marketplace_install_and_needs_no_switch() {
    let scratch = with_messaging();
    scratch.run(&["install", "--project", "--no-switch"]).ok();
    assert_eq!(scratch.read("proj/.claude/skills/afkswitch-phone/.gitignore"), "*\n");
    scratch.run(&["uninstall", "--project"]).ok();
    assert!(!scratch.path("proj/.claude").exists());

    scratch.write("home/.claude/settings.json", r#"{"enabledPlugins": {"afkswitch@afkswitch-rs": true}}"#);
    scratch.run(&["install"]).ok();
    assert_eq!(scratch.read_json(&format!("{PHONE_PLUGIN}/.claude-plugin/plugin.json"))["name"], "afkswitch-phone");
}
