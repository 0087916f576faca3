//! What the human can type on the phone, other than plain words.

use super::types::Message;

pub const HELP: &str =
    "Commands: pause, resume, stop, skip, status, log, more, end, switch to <task>, faster, slower, help.";

/// A word after one of these is a command even where it could be an answer. Slack keeps the slash for itself.
const COMMAND_SIGNS: [char; 2] = ['/', '!'];

/// A reply that steers a session, or asks afkswitch itself for something.
#[derive(Debug, Clone, PartialEq)]
pub enum PhoneCommand {
    Pause,
    Resume,
    Status,
    Log,
    End,
    /// Like `End`, and the agent must also stop working.
    Stop,
    Switch(String),
    Faster,
    Slower,
    Help,
    /// Decline a dialog. It is a command only where there is one.
    Skip,
    /// Post all of a message that was cut. It is a command only where there is one.
    More,
}

impl PhoneCommand {
    /// Only words that the human typed can be a command. A word such as "log" under an attachment is its caption.
    pub fn of(message: &Message) -> Option<Self> {
        let command = Self::parse(&message.text)?;
        let is_caption = command.is_query() && !message.attachments.is_empty();
        if message.source.is_typed() && !is_caption { Some(command) } else { None }
    }

    /// Only a whole reply is a command: "Pause." is one, and "stop the server" is not.
    fn parse(reply: &str) -> Option<Self> {
        let reply = bare(reply);
        let (first, rest) = first_word(reply.strip_prefix(COMMAND_SIGNS).unwrap_or(reply));
        // Telegram's menu adds the bot's name, as in "/help@afk_bot".
        let first = match first.split_once('@') {
            Some((word, _)) if reply.starts_with('/') => word,
            _ => first,
        };
        let is_ending = |c: char| c.is_whitespace() || ".!?,;:…。！？`".contains(c);
        let lower = format!("{first} {rest}").trim_end_matches(is_ending).to_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        Some(match words[..] {
            ["switch", "to", _, ..] => Self::Switch(first_word(rest).1.into()),
            _ => match words.iter().copied().filter(|word| !word.starts_with('@')).collect::<Vec<_>>()[..] {
                ["pause"] => Self::Pause,
                ["resume"] => Self::Resume,
                ["status"] => Self::Status,
                ["log"] => Self::Log,
                ["end"] | ["done", "afk"] => Self::End,
                ["stop"] => Self::Stop,
                ["faster"] => Self::Faster,
                ["slower"] => Self::Slower,
                ["help"] => Self::Help,
                ["skip"] => Self::Skip,
                ["more"] => Self::More,
                _ => return None,
            },
        })
    }

    /// Whether afkswitch answers it by itself, so that no agent hears of it.
    pub fn is_query(&self) -> bool {
        matches!(self, Self::Status | Self::Log | Self::Help)
    }

    /// Whether it is not worth a line in the brief if it reaches no session.
    pub fn is_of_no_use_later(&self) -> bool {
        !matches!(self, Self::Stop | Self::Pause | Self::Switch(_) | Self::Skip | Self::More)
    }

    /// Whether `reply`, which is this command, could as well be an answer that quotes `question`.
    pub fn could_answer(&self, reply: &str, question: &str) -> bool {
        let is_certain = matches!(self, Self::Pause | Self::End | Self::Stop) || bare(reply).starts_with(COMMAND_SIGNS);
        !is_certain && spaced(question).contains(&spaced(bare(reply)))
    }
}

/// Gives the words in lower case, each with a space on either side, so that `contains` matches whole words only.
pub fn spaced(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".into(), |all, word| all + &word.to_lowercase() + " ")
}

/// Removes a leading mention, and backticks around the whole reply.
pub fn bare(reply: &str) -> &str {
    let reply = match first_word(reply) {
        (mention, rest) if mention.starts_with('@') && !rest.is_empty() => rest,
        _ => reply.trim(),
    };
    if reply.starts_with('`') { reply.trim_matches('`').trim() } else { reply }
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim().split_once(char::is_whitespace).map_or((text.trim(), ""), |(word, rest)| (word, rest.trim_start()))
}

/// "q2 keep" and "Q2: keep" give 2 and "keep".
pub fn numbered(reply: &str) -> Option<(u32, &str)> {
    let after = bare(reply).strip_prefix(['q', 'Q'])?;
    let (digits, rest) = after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()));
    let words = rest.trim_start_matches(|c: char| c.is_whitespace() || ":：.,)-–—=".contains(c));
    (rest.is_empty() || words.len() < rest.len()).then_some((digits.parse().ok()?, words))
}

/// "q1 yes, q2 no" is two replies. Anything else is one.
pub fn split_answers(reply: &str) -> Vec<&str> {
    // Only the start of a piece is looked at, so that the time does not grow with the square of the reply's length.
    let has_answer = |text: &str| {
        let end = text.char_indices().nth(64).map_or(text.len(), |(end, _)| end);
        numbered(&text[..end]).is_some_and(|(_, words)| !words.is_empty())
    };
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in reply.match_indices(['\n', ',', ';', '.']) {
        if has_answer(&reply[start..at]) && has_answer(&reply[at + 1..]) {
            pieces.push(reply[start..at].trim());
            start = at + 1;
        }
    }
    pieces.push(if start == 0 { reply } else { reply[start..].trim() });
    pieces
}

#[cfg(test)]
mod tests {
    use super::PhoneCommand::*;
    use super::*;

    #[test]
    fn only_a_whole_reply_is_a_command() {
        let commands = [
            ("Pause.", Pause),
            (" RESUME!! ", Resume),
            ("status?", Status),
            ("Log…", Log),
            ("Stop", Stop),
            ("Done  AFK.", End),
            ("end\n", End),
            ("Faster", Faster),
            ("slower。", Slower),
            ("Switch  to Fix the Login.\nThen test.", Switch("Fix the Login.\nThen test.".into())),
            ("@afkswitch pause", Pause),
            ("pause @afkswitch", Pause),
            ("@U0BOT: `stop`!", Stop),
            ("```\nresume\n```", Resume),
            ("/log", Log),
            ("!log", Log),
            ("Skip.", Skip),
            ("more", More),
            ("/help@afk_bot", Help),
            ("/switch to `make docs`", Switch("`make docs`".into())),
        ];
        for (reply, command) in commands {
            assert_eq!(PhoneCommand::parse(reply), Some(command), "{reply:?}");
        }
        let plain = ["stop the server", "don't stop", "done", "switch to", "switch to.", "please pause", "log in", "?"];
        for reply in plain.into_iter().chain(["", "@afkswitch", "/afk", "/back", "/var/log", "help@example.com"]) {
            assert_eq!(PhoneCommand::parse(reply), None, "{reply:?}");
        }
    }

    #[test]
    fn a_number_leads_a_reply_only_as_a_word_of_its_own() {
        for reply in ["q2 keep", "Q2: keep", "q2:keep", " Q2 - keep", "@bot q2) keep", "`q2 keep`"] {
            assert_eq!(numbered(reply), Some((2, "keep")), "{reply:?}");
        }
        for reply in ["2 keep", "q keep", "q2x", "quit", "see q2", "q99999999999 keep"] {
            assert_eq!(numbered(reply), None, "{reply:?}");
        }
        assert_eq!(split_answers("q1 yes, q2 no, thanks\nQ3: later"), ["q1 yes", "q2 no, thanks", "Q3: later"]);
        assert_eq!(split_answers("yes, q2 is wrong"), ["yes, q2 is wrong"]);
        assert_eq!(split_answers(&",".repeat(40_000)).len(), 1);
    }

    proptest::proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn splitting_a_reply_loses_only_the_marks_between_its_answers(reply in r"(q1|Q22|yes|é|🍝|@bot|`|[ ,;.:\n]){0,40}") {
            let words = |text: &str| text.replace(|c: char| c.is_whitespace() || ",;.".contains(c), "");
            proptest::prop_assert_eq!(words(&split_answers(&reply).concat()), words(&reply));
        }

        #[test]
        fn a_command_word_among_other_words_is_no_command(before in "[a-r]{1,9}", word in "pause|stop|skip|more|end") {
            proptest::prop_assert_eq!(PhoneCommand::parse(&format!("{before} {word}")), None);
            proptest::prop_assert_eq!(PhoneCommand::parse(&format!("{word} {before}")), None);
        }
    }
}
