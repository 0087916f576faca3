//! The stand-in Telegram as a phone in a terminal, to try messaging with no account: `cargo test --test phone`.
//!
//! It prints each post, and sends each line of standard input as the human's message. Its scratch home is deleted when
//! the input ends.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use support::Scratch;
use support::telegram::{TOKEN, Telegram};

fn main() {
    let (scratch, phone) = (Scratch::new(), Telegram::start(false));
    scratch.write("home/.claude/afk/telegram.json", json!({"api_url": phone.url}).to_string());
    let programs = Path::new(support::HOOK).parent().unwrap().display();
    let settings = [format!("HOME={}", scratch.text_path("home")), format!("PATH={programs}:/usr/bin:/bin")];
    let settings = shlex::try_join(settings.iter().map(String::as_str)).unwrap();
    scratch.repository("trial", "main");
    let worktree = shlex::try_quote(&scratch.text_path("trial")).unwrap().into_owned();
    println!(
        "This is the phone. In another terminal, open a shell with a scratch home, and set messaging up:\n\n  \
         cd {worktree} && env -i {settings} TELEGRAM_BOT_TOKEN={TOKEN} bash --norc\n  \
         afkswitch msg setup telegram\n\n\
         Paste setup's link here, and then type each reply here. Ctrl-D ends it.\n"
    );

    let screen = phone.clone();
    std::thread::spawn(move || show_messages(&screen));
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        match line.split_once("?start=") {
            Some((_, code)) => phone.reply(&format!("/start {}", code.trim())),
            None => phone.reply(&line),
        };
    }
}

fn show_messages(phone: &Telegram) {
    let mut shown = HashSet::new();
    loop {
        for message in &phone.cloud().messages {
            if let Some(line) = line_for(message)
                && shown.insert(message["message_id"].clone())
            {
                println!("{line}");
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The human's own message is on the screen already, so it gets a line only once it has a receipt.
fn line_for(message: &Value) -> Option<String> {
    let text = message["text"].as_str()?;
    if message["from"]["is_bot"] != true {
        return Some(format!("{} {text}", message["reaction"][0]["emoji"].as_str()?));
    }
    Some(format!("{} {text}", if message["disable_notification"] == true { "  " } else { "🔔" }))
}
