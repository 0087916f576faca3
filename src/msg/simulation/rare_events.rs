//! Events that the seeded nights reach too seldom to rely on, played step by step.

use std::sync::Arc;

use super::phone::Phone;
use super::{Night, connect};
use crate::msg::protocol::conversation::Thread;
use crate::msg::protocol::outbox::Attempt;
use crate::msg::protocol::questions::Ask;

#[test]
fn a_quote_of_a_question_whose_sender_was_killed_reaches_that_session_and_no_other() {
    for is_watched in [false, true] {
        let phone = Arc::new(Phone::without_threads_or_faults(is_watched));
        let (store, link) = connect(&phone);
        let mut night = Night::new(&phone, &store, &link, 2);
        let (api, web) = (0, 1);
        for session in [api, web] {
            assert!(night.post(session, |thread, context| thread.open(None, context)));
        }

        let ask = Ask { text: "Drop it?".into(), ..Ask::default() };
        let attempt = night.lock(api).update(|thread, context| {
            thread.ask(&ask, context);
            thread.next_attempt(context)
        });
        let Ok(Some(Attempt::Send(question))) = attempt else { panic!("{attempt:?}") };
        // The post arrives, and its sender never stores that.
        phone.quote_in_main_chat(link.transport.send(&question).unwrap().id, "no");

        night.read_main_chat();
        if is_watched {
            night.lock(api).send_queued(&link).unwrap();
            night.read_main_chat();
        }
        let answered = |session| -> Vec<_> {
            night.lock(session).replies().into_iter().map(|reply| reply.answers.map(|it| it.text)).collect()
        };
        assert_eq!((answered(api), answered(web)), (vec![Some(ask.text)], vec![]), "watched: {is_watched}");
    }
}
