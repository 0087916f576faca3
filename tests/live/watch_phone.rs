//! The stand-in Telegram as the human's phone, on a machine with both hosts.

use serde_json::Value;

use crate::hosts::machine;
use crate::support::Scratch;
use crate::support::telegram::{OWNER, Telegram};
use crate::watch_agent::Agent;

/// What follows varies: Codex has no session to list until its first prompt.
pub const GREETING: &str = "🤖 Watching.";

/// It prints the whole conversation with a test's output.
pub struct Phone(pub Telegram);

impl Drop for Phone {
    fn drop(&mut self) {
        for message in &self.0.cloud().messages {
            let sender = if message["from"]["is_bot"] == true { "" } else { "human: " };
            println!("{sender}{} {}", if rings(message) { "" } else { "(quiet)" }, message["text"]);
        }
    }
}

pub fn rings(post: &Value) -> bool {
    post["disable_notification"] != true
}

/// Messaging is set up with the allow rules, and the human is present.
pub fn with_telegram() -> (Scratch, Phone) {
    let (mut machine, phone) = (machine(&["--host", "claude", "--host", "codex"]), Phone(Telegram::start(true)));
    phone.0.configure(&mut machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    machine.run(&["back", "-q"]).ok();
    (machine, phone)
}

impl Phone {
    pub fn count(&self, words: &str) -> usize {
        self.0.posts().iter().filter(|post| post.contains(words)).count()
    }

    /// Waits for a post with these words, and returns the last one.
    #[track_caller]
    pub fn shows(&self, agent: &Agent, words: &str) -> Value {
        agent.until(&format!("the post {words:?}"), || self.count(words) > 0);
        self.0.post(words)
    }

    /// Does something on the phone, and waits for a new post with these words.
    #[track_caller]
    pub fn answers(&self, agent: &Agent, words: &str, act: impl FnOnce(&Telegram)) {
        let before = self.count(words);
        act(&self.0);
        agent.until(&format!("the answer {words:?}"), || self.count(words) > before);
    }

    /// Taps the button of `post` whose label has these words.
    #[track_caller]
    pub fn tap(&self, post: &Value, label: &str) {
        let rows = post["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
        let mut buttons = rows.flat_map(|row| row.as_array().unwrap());
        let is_it = |button: &&Value| button["text"].as_str().unwrap().to_lowercase().contains(&label.to_lowercase());
        let button = buttons.find(is_it).unwrap_or_else(|| panic!("no button {label:?} in {post}"));
        self.0.tap(OWNER, post, button["callback_data"].as_str().unwrap());
    }
}
