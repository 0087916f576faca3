//! Telegram's step of `msg setup`: pairing by a one-use link, so that nobody looks up an id.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use clap::Arg;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use serde_json::{Value, json};

use super::bot::{Bot, TOKEN};
use super::poller::{LONG_POLL_SECONDS, Poller};
use super::update::Pair;
use crate::msg::protocol::types::Failure;
use crate::msg::reader_lock::ReaderLock;
use crate::msg::transports::config::Config;
use crate::msg::transports::interface::SetupPrompt;
use crate::msg::transports::token;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

/// `switch to` is left out, since the menu sends a command at once, with no words after it.
const MENU: [(&str, &str); 9] = [
    ("status", "What is going on"),
    ("log", "The last posts"),
    ("pause", "Do no work until resume"),
    ("resume", "Go on after a pause"),
    ("end", "Close one session's thread"),
    ("stop", "Stop the work"),
    ("faster", "Look for replies all the time"),
    ("slower", "Look for replies every 30 minutes"),
    ("help", "How to talk to the sessions"),
];

pub fn flags() -> Vec<Arg> {
    vec![token::flag()]
}

pub fn paired(config: &Config) -> Result<Pair> {
    let id = |name| match config.value(name).and_then(Value::as_i64) {
        Some(id) => Ok(id),
        None => config.required(name, "a whole number, as setup writes it", |typed| typed.parse().ok()),
    };
    Ok(Pair { chat: id("chat_id")?, user: id("user_id")? })
}

pub fn set_up(config: &mut Config, prompt: &SetupPrompt) -> Result<()> {
    let say = prompt.say;
    if !TOKEN.set_up(config, prompt)? {
        say(include_str!("../../../../manifests/telegram/steps.txt"));
    }
    // The poller gets the earlier pair, whose replies may be in the queue that it reads.
    let poller = Poller::new(Bot::new(config)?, paired(config).unwrap_or_default());
    let me = poller.bot.call("getMe", json!({}))?;
    poller.bot.check_webhook()?;
    let start = await_start(&poller, &text::one_line(me["username"].as_str().unwrap_or_default(), 64), prompt)?;
    config.set("chat_id", start["chat"]["id"].clone());
    config.set("user_id", start["from"]["id"].clone());
    let handle = start["from"]["username"].as_str().map(|name| format!(" (@{name})")).unwrap_or_default();
    let name = format!("{}{handle}", start["from"]["first_name"].as_str().unwrap_or("you"));
    say(&format!("Paired with {}. The bot hears nobody else.", text::one_line(&name, 100)));

    let commands = MENU.map(|(command, description)| json!({"command": command, "description": description}));
    let menu = json!({"commands": commands, "scope": {"type": "chat", "chat_id": start["chat"]["id"]}});
    if let Err(failure) = poller.bot.call("setMyCommands", menu) {
        say(&format!("Warning: the bot has no menu of commands: {}. Typing them works.", Error::from(failure).what));
    }
    say(if me["has_topics_enabled"] == true {
        "Each session will get a topic of its own."
    } else {
        "Sessions will share one chat: to reach one, reply to a post of its own. For a topic each, turn on Threaded \
         Mode at any time. It is only in BotFather's Mini App: press Open in the chat with BotFather, then your bot > \
         Bot Settings > Threads Settings."
    });
    Ok(())
}

/// Shows the link, and waits for the message that it sends.
fn await_start(poller: &Poller, bot: &str, prompt: &SetupPrompt) -> Result<Value> {
    let lock = ReaderLock::acquire(&poller.bot.inbox.reader_lock_path(), Duration::from_secs(2)).ok_or_else(|| {
        let what = "a watch or a waiting session is polling this bot, and would take the pairing message";
        Error::new(ErrorCode::Locked, what, "Run `afkswitch back`, which ends them, and run setup again.")
    })?;
    // std seeds its hashers from the system's randomness.
    let code = format!("{:016x}", RandomState::new().hash_one(()));
    let link = format!("https://t.me/{bot}?start={code}");
    if let Ok(qr) = QrCode::with_error_correction_level(&link, EcLevel::L) {
        // Blocks are light on most terminals.
        (prompt.say)(&qr.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build());
    }
    (prompt.say)(&format!(
        "Scan this code with your phone, or open the link, and press Start:\n\n  {link}\n\n\
         Show it to nobody: whoever uses it first can steer your agents. Waiting up to {} s...",
        prompt.timeout.as_secs()
    ));
    let is_start = |message: &&Value| {
        let words = message["text"].as_str().and_then(|words| text::after_word(words, "/start"));
        words == Some(&code) && message["chat"]["type"] == "private" && message.get("forward_origin").is_none()
    };
    let (deadline, mut offset) = (Instant::now() + prompt.timeout, 0);
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        lock.heartbeat();
        match poller.fetch_page(&mut offset, left.as_secs().clamp(1, LONG_POLL_SECONDS)) {
            Ok(page) => {
                if let Some(start) = page.iter().map(|update| &update["message"]).find(is_start) {
                    return Ok(start.clone());
                }
            }
            Err(Failure::Blocked(error)) => return Err(error),
            Err(failure) => {
                (prompt.say)(&format!("Not heard yet: {}. Trying again.", Error::from(failure).what));
                std::thread::sleep(Duration::from_secs(1));
            }
        }
    }
    let fix = "Run setup again, and use the new link: an older one no longer works.";
    Err(Error::new(ErrorCode::NoReply, "nobody pressed Start, so nothing was saved", fix))
}
