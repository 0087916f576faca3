//! Slack's markup, disarmed on the way out and decoded on the way in.

use crate::msg::protocol::format::SENTINEL;
use crate::msg::protocol::phone_command::numbered;

/// With these three escaped, no text can mention anyone.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A post, split where its mention goes: after "api Q2: ", which a lock screen must show, or else after the sentinel.
pub fn around_mention(post: &str) -> (&str, &str) {
    let ends_in_number = |lead: &str| !lead.contains('\n') && lead.rsplit(' ').next().and_then(numbered).is_some();
    let lead = post.split_once(": ").map(|(lead, _)| lead).filter(|lead| ends_in_number(lead));
    post.split_at_checked(lead.map_or(SENTINEL.len() + 1, |lead| lead.len() + 2)).unwrap_or((post, ""))
}

pub fn decode(mut text: &str) -> String {
    let mut plain = String::new();
    // Slack hands emoji back as shortcodes.
    if let Some(rest) = text.strip_prefix(":robot_face:") {
        (plain, text) = (SENTINEL.into(), rest);
    }
    while let Some((before, (inner, after))) =
        text.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    {
        plain += before;
        plain += &link(inner);
        text = after;
    }
    // `&amp;` last, or a typed "&lt;" would be decoded twice.
    (plain + text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn link(inner: &str) -> String {
    let (target, label) = inner.split_once('|').unwrap_or((inner, ""));
    let name = |id: &str| if label.is_empty() { id } else { label }.trim_start_matches(['@', '#']).to_owned();
    match target.split_at_checked(1) {
        Some(("@" | "!", id)) => format!("@{}", name(id)),
        Some(("#", id)) => format!("#{}", name(id)),
        _ if label.is_empty() || label == target => target.into(),
        // Slack made this link itself, from something like "main.rs".
        _ if target.split_once(':').is_some_and(|(_, address)| address.trim_start_matches('/') == label) => {
            label.into()
        }
        _ => format!("{label} ({target})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_entities_read_as_they_were_typed() {
        let cases = [
            ("see <https://example.com/?a=1&amp;b=2>", "see https://example.com/?a=1&b=2"),
            ("<http://main.rs|main.rs> and <mailto:a@example.com|a@example.com>", "main.rs and a@example.com"),
            ("<https://example.com|the docs>", "the docs (https://example.com)"),
            ("<@U1> <#C1|ops> <!here> <!subteam^S1|@oncall>", "@U1 #ops @here @oncall"),
            ("a &lt; b &amp;&amp; c &gt; d, &amp;lt;", "a < b && c > d, &lt;"),
            (":robot_face: hi :+1:", "🤖 hi :+1:"),
            ("<é> <> a < b", "é  a < b"),
        ];
        for (slack, typed) in cases {
            assert_eq!(decode(slack), typed);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn escaped_text_has_no_markup_and_decodes_to_itself(text in "(<|>|&|!channel|amp;|lt;|[|@é]){0,12}") {
            assert!(!escape(&text).contains(['<', '>']));
            assert_eq!(decode(&escape(&text)), text);
        }
    }
}
