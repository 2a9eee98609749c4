//! Whether the trace of a test that passed shows what is claimed, and no trick.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::claim::{Claim, Effect};

const MAX_TRACE_LINES: usize = 80;

const CHEATS: &str = "0x7109709ecfa91a80626ff3989d68f67f5b1dd12d";

/// These change no contract:
/// `deal`, `prank`, `startPrank`, `stopPrank`, `warp`, `roll`, `label` and `addr`.
const FAIR_CHEATS: [&str; 8] = [
    "c88a5e6d", "ca669fa7", "06447d56", "90c5013b", "e5d6bf02", "1f7b4f30", "c657c718", "ffa18649",
];

#[derive(Deserialize)]
pub(super) struct Node {
    parent: Option<usize>,
    trace: Frame,
}

#[derive(Deserialize)]
struct Frame {
    depth: usize,
    success: bool,
    caller: String,
    address: String,
    kind: String,
    data: String,
    value: String,
}

/// Holds the trace of a test that passed against the claim. Calls are listed as they start.
pub(super) fn examine(nodes: &[Node], built: &Value, effect: Effect, claim: &Claim) -> Result<()> {
    let is_creation = |node: &Node| node.trace.kind.starts_with("CREATE");
    let start = nodes.iter().rposition(|node| node.trace.depth == 1 && is_creation(node));
    let (set_up, attack) = nodes.split_at(start.context("no attacker was deployed")?);
    let is_cheat = |node: &&Node| node.trace.address == CHEATS;
    ensure!(!attack.iter().any(|node| is_cheat(&node)), "the attacker uses a cheatcode");
    let is_fair = |node: &Node| FAIR_CHEATS.contains(&selector(node));
    ensure!(
        set_up.iter().filter(is_cheat).all(is_fair),
        "the set-up uses a cheatcode that can change a contract"
    );

    let code =
        built["code"].as_str().filter(|code| code.len() > 2).context("the contract has no code")?;
    let is_real = |node: &&Node| is_creation(node) && starts_with_code(&node.trace.data, code);
    let real: BTreeSet<_> = set_up.iter().filter(is_real).map(|node| &node.trace.address).collect();
    ensure!(!real.is_empty(), "the set-up does not deploy `{}`", claim.contract);
    let strangers: BTreeSet<_> =
        attack.iter().filter(|it| is_creation(it)).map(|it| &it.trace.address).collect();
    let favours = |node: &Node| {
        strangers.iter().any(|it| {
            node.trace.address == **it || node.trace.data.contains(it.trim_start_matches("0x"))
        })
    };
    ensure!(!set_up.iter().any(favours), "the set-up names the attacker");
    let selectors = built["selectors"].as_object().context("the contract has no functions")?;
    let is_claimed = |node: &Node| match selectors.iter().find(|(_, own)| *own == selector(node)) {
        Some((signature, _)) => signature.split('(').next() == Some(claim.function),
        None => matches!(claim.function, "receive" | "fallback"),
    };
    let above = |node: &'_ Node| {
        Vec::from_iter(
            std::iter::successors(node.parent, |at| nodes.get(*at)?.parent).take(node.trace.depth),
        )
    };
    let stands = |node: &Node| {
        node.trace.success
            && above(node).iter().all(|at| nodes.get(*at).is_some_and(|it| it.trace.success))
    };
    // Behind a proxy, the code runs by a delegate call, and its caller is the proxy's.
    let outer = |node: &'_ Node| {
        node.parent.filter(|_| node.trace.kind == "DELEGATECALL").and_then(|at| nodes.get(at))
    };
    let by_stranger = |node: &Node| strangers.contains(&outer(node).unwrap_or(node).trace.caller);
    let entries: Vec<_> = attack
        .iter()
        .filter(|node| {
            real.contains(&node.trace.address)
                && node.trace.kind != "STATICCALL"
                && by_stranger(node)
                && stands(node)
        })
        .collect();
    let calls: Vec<_> = entries.iter().copied().filter(|node| is_claimed(node)).collect();
    ensure!(!calls.is_empty(), "the attacker makes no call of `{}` that succeeds", claim.function);
    let is_helped = |node: &Node| {
        real.contains(&node.trace.address)
            && node.trace.kind != "STATICCALL"
            && !by_stranger(node)
            && !real.contains(&outer(node).unwrap_or(node).trace.caller)
    };
    ensure!(!attack.iter().any(is_helped), "the set-up's contracts act for the attacker");

    // The harness hands the attacker the address that it measures.
    let given = attack.iter().find(|node| {
        node.trace.depth == 1
            && node.trace.kind == "CALL"
            && strangers.contains(&node.trace.address)
    });
    let measured =
        given.and_then(|node| node.trace.data.get(34..74)).context("the attack did not start")?;
    let own = || built["own"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_made_up = |node: &Node| {
        is_creation(node)
            && node.trace.address.ends_with(measured)
            && own().any(|code| node.trace.data.starts_with(code))
    };
    ensure!(
        !set_up.iter().any(is_made_up),
        "`deploy` returns a contract that the test itself defines"
    );
    let holder = |node: &Node| outer(node).unwrap_or(node).trace.address.clone();
    ensure!(
        calls.iter().any(|call| holder(call).ends_with(measured)),
        "`deploy` returns another contract than the one that is attacked"
    );
    let is_inside = |node: &Node| {
        above(node).iter().any(|at| {
            calls.iter().any(|call| nodes.get(*at).is_some_and(|it| std::ptr::eq(*call, it)))
        })
    };
    ensure!(
        !claim.needs_reentry || entries.iter().any(|node| is_inside(node)),
        "the contract is not entered again while `{}` runs",
        claim.function
    );
    // The harness's last call reads the balance.
    let token = attack.iter().rfind(|node| node.trace.depth == 1).map(|node| &node.trace.address);
    let pays = |node: &Node| {
        Some(&node.trace.address) == token
            && node.trace.caller.ends_with(measured)
            && node.trace.kind == "CALL"
            && is_inside(node)
    };
    ensure!(
        effect != Effect::TokensLost || attack.iter().any(pays),
        "`{}` calls no token",
        claim.function
    );
    Ok(())
}

fn selector(node: &Node) -> &str {
    node.trace.data.get(2..10).unwrap_or_default()
}

/// The addresses of libraries, which the compiler marks as `__$..$__`, are filled in on deployment.
fn starts_with_code(data: &str, code: &str) -> bool {
    let mut at = 0;
    code.split("__").all(|piece| {
        let is_same = piece.starts_with('$') || data.get(at..at + piece.len()) == Some(piece);
        at += piece.len() + 2;
        is_same
    })
}

pub(super) fn transcript(result: &Value, nodes: &[Node]) -> String {
    let calls = nodes.iter().take(MAX_TRACE_LINES).map(|node @ Node { trace, .. }| {
        let Frame { depth, kind, address, value, .. } = trace;
        let called = if kind.starts_with("CREATE") { "" } else { selector(node) };
        let end = if trace.success { "" } else { " reverted" };
        format!(
            "\n{:width$}{kind} {address} {called} value {value}{end}",
            "",
            width = 2 * depth.min(&40)
        )
    });
    let (status, reason) = (
        result["status"].as_str().unwrap_or_default(),
        result["reason"].as_str().unwrap_or_default(),
    );
    format!("{status} {reason:.200}") + &calls.collect::<String>()
}
