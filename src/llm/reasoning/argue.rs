//! Casts models in the roles of a debate. Where one fails or breaks the rules, the rules speak.

use schemars::JsonSchema;
use serde::Deserialize;

use super::review_queue::facts;
use crate::base::debate::{Message, Motion, Opened, Packet, Speaker, Transcript, Verdict};
use crate::base::text::clipped;
use crate::llm::client::{Answer, Failure, Models, Prompt, Task, Worker, section};

const MAX_SPEECH_CHARS: usize = 1_500;

#[derive(Deserialize, JsonSchema)]
struct Narration {
    verdict: String,
    text: String,
}

/// `sides` are the Architect and the Skeptic. `context` is shown to both, and is no evidence.
pub(crate) async fn argue(
    models: &Models,
    sides: [&Worker; 2],
    packet: &Packet,
    motion: &Motion,
    context: &str,
) -> Transcript {
    let opened = Opened::new(packet, motion);
    let settled = opened.by_rules();
    if settled.ruling.verdict == Verdict::Refuted || motion.speculative.is_some() {
        return settled;
    }
    let premises = motion.premises.iter().map(|premise| format!("\npremise: {premise}"));
    let stated = section("motion", &(motion.statement.clone() + &premises.collect::<String>()));
    let names: Vec<_> = motion.premises.iter().flat_map(|premise| premise.names()).collect();
    let input = [context, &facts(packet, &names), &stated].concat();
    let task = |prompt, worker, input| Task {
        prompt,
        about: format!("{:.80}", motion.statement),
        input,
        worker,
        files: None,
        limits: None,
    };

    let asked = task(Prompt::Architect, sides[0], input.clone());
    let argued = speak(models, asked, |speaker, message| opened.assert(speaker, message)).await;
    let argued = argued.unwrap_or_else(|cause| opened.assert_by_rules(Some(cause)));

    let asked = task(
        Prompt::Skeptic,
        sides[1],
        input + &section("architect", &told([argued.architect().lines("Architect")])),
    );
    let answered = speak(models, asked, |speaker, message| argued.answer(speaker, message)).await;
    let judged = answered.unwrap_or_else(|cause| argued.answer_by_rules(Some(cause))).judge();

    let verdict = judged.so_far().ruling.verdict.to_string();
    let moves = judged.so_far().moves().into_iter().take(3);
    let asked = task(Prompt::Narrator, sides[0], stated + &section("debate", &told(moves)));
    let test = |narration: &Narration| match narration.verdict.eq_ignore_ascii_case(&verdict) {
        true => Ok(()),
        false => Err(format!("the verdict is `{verdict}`")),
    };
    match flawless(models.ask(asked, test).await) {
        Ok((speaker, narration)) => {
            judged.narrate(speaker, clipped(&narration.text, MAX_SPEECH_CHARS))
        }
        Err(cause) => judged.narrate_by_rules(Some(cause)),
    }
}

/// The move itself is the test of the answer, so an invented citation earns a correction.
async fn speak<T>(
    models: &Models,
    task: Task<'_>,
    enter: impl Fn(Speaker, &Message) -> Result<T, String>,
) -> Result<T, String> {
    let answer = models.ask(task, |message| enter(Speaker::Rules, message).map(drop)).await;
    let (speaker, message) = flawless(answer)?;
    enter(speaker, &Message { argument: clipped(&message.argument, MAX_SPEECH_CHARS), ..message })
}

fn flawless<T>(answer: Result<Answer<T>, Failure>) -> Result<(Speaker, T), String> {
    match answer.map_err(|failure| failure.to_string())? {
        Answer { flaw: Some(flaw), .. } => Err(format!("its answer stayed invalid ({flaw})")),
        Answer { value, model, .. } => Ok((Speaker::Model(model), value)),
    }
}

fn told(moves: impl IntoIterator<Item = (String, Vec<String>)>) -> String {
    let lines = moves.into_iter().flat_map(|(speech, details)| [speech].into_iter().chain(details));
    lines.collect::<Vec<_>>().join("\n")
}
