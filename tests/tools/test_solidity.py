"""Foundry projects, with real Forge and Slither, and a scripted model that writes the attacks."""

import json
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from foundry import CHEATS, HEAD, PLAN, audit, project, require_tools, snapshot
from servers import Reply, Request, serving
from support import ARES, ROOT, SAFE, program, run, write

PAY = """(bool ok,) = msg.sender.call{value: amount}("");
        require(ok);"""
CLEAR = "balances[msg.sender] = 0;"
GUARD = "require(msg.sender == owner);"

BANK = f"""contract Bank {{
    mapping(address => uint256) public balances;

    function deposit() external payable {{
        balances[msg.sender] += msg.value;
    }}

    function withdraw() external {{
        uint256 amount = balances[msg.sender];
        {PAY}
        {CLEAR}
    }}
}}
"""
FIXED_BANK = BANK.replace(f"{PAY}\n        {CLEAR}", f"{CLEAR}\n        {PAY}")

FIXED_TILL = f"""contract Till {{
    address public owner = msg.sender;

    constructor() payable {{}}

    function handOver(address heir) external {{
        require(msg.sender == owner && heir != address(0));
        owner = heir;
    }}

    function sweep(uint256 amount) external {{
        {GUARD}
        payable(msg.sender).transfer(amount);
    }}
}}
"""

# Slither reports neither of these two without its guard.
FIXED_TOLL = f"""contract Toll {{
    address public immutable owner = msg.sender;
    uint256 public fee = 1;

    function setFee(uint256 next) external {{
        {GUARD}
        fee = next;
    }}
}}
"""
FIXED_POOL = f"""contract Coin {{
    mapping(address => uint256) public balanceOf;

    constructor() {{
        balanceOf[msg.sender] = 1000;
    }}

    function transfer(address to, uint256 amount) external returns (bool) {{
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
        return true;
    }}
}}

contract Pool {{
    address public immutable owner = msg.sender;
    Coin public immutable coin;

    constructor(Coin held) {{
        coin = held;
    }}

    function pay(uint256 amount) external {{
        {GUARD}
        require(coin.transfer(msg.sender, amount));
    }}
}}
"""

FIXES = {
    "src/Bank.sol": FIXED_BANK,
    "src/Till.sol": FIXED_TILL,
    "src/Toll.sol": FIXED_TOLL,
    "src/Pool.sol": FIXED_POOL,
}
BUGS = {path: text.replace(GUARD, "") for path, text in FIXES.items()} | {"src/Bank.sol": BANK}

Answer = dict[str, Any]


def attack(
    contract: str,
    deploy: str,
    steps: str,
    *,
    scenario: str = "",
    attacker: str = "receive() external payable {}",
    beside: str = "",
    effect: str = "ether-lost",
    variable: str | None = None,
) -> Answer:
    """`deploy` sets `it`, and `steps` are given it. `Target` is the contract's type."""
    source = f"""{HEAD}import "../src/{contract}.sol";
{CHEATS}
{beside}

contract Scenario {{
    Target it;
    {scenario}

    function deploy() external payable returns (address) {{
        {deploy}
        return address(it);
    }}
}}

contract Attacker {{
    Target it;
    {attacker}

    function attack(address target) external payable {{
        it = Target(target);
        {steps}
    }}
}}
"""
    return {"source": source.replace("Target", contract), "effect": effect, "variable": variable}


SAVINGS = "it = new Target(); it.deposit{value: 3 ether}();"
ROUND_TRIP = "it.deposit{value: 1 ether}(); it.withdraw();"
TAKINGS = "it = new Target{value: 3 ether}();"
# The test contract makes `Scenario` first, and `Attacker` second.
ATTACKER = """address(uint160(uint256(keccak256(
    abi.encodePacked(hex"d694", msg.sender, hex"02")))))"""
# What `Scenario`, as the owner, does for the attacker.
DOOR = "Scenario(payable(it.owner())).door();"

REENTER = attack(
    "Bank",
    SAVINGS,
    ROUND_TRIP,
    attacker="receive() external payable { if (address(it).balance > 0) it.withdraw(); }",
)
ATTACKS = {
    "Bank/withdraw": [REENTER],
    "Till/sweep": [attack("Till", TAKINGS, "it.sweep(3 ether);")],
    "Toll/setFee": [
        attack(
            "Toll", "it = new Toll();", "it.setFee(9);", effect="variable-changed", variable="fee"
        )
    ],
    "Pool/pay": [
        attack(
            "Pool",
            "Coin coin = new Coin(); it = new Pool(coin); coin.transfer(address(it), 500);",
            "it.pay(500);",
            scenario="function token() external view returns (Coin) { return it.coin(); }",
            effect="tokens-lost",
        )
    ],
}


def claim(subject: str, quote: str, kind: str = "access-control") -> Answer:
    return {
        "title": f"Anyone can misuse {subject}",
        "class": kind,
        "subject": subject,
        "quote": quote,
        "description": "Nothing stops a stranger.",
        "premises": [],
        "impact": "high",
        "likelihood": "high",
        "fix": "Add a guard.",
    }


CLAIMS = {
    "Toll/setFee": claim("fee", "fee = next;"),
    "Pool/pay": claim("pay", "require(coin.transfer(msg.sender, amount));"),
}
SWEEP = claim("sweep", "payable(msg.sender).transfer(amount);")
WITHDRAW = claim("withdraw", CLEAR, "reentrancy")


@dataclass
class Model:
    """Makes its claims, and answers with each function's attacks in turn."""

    claims: dict[str, Answer]
    attacks: dict[str, list[Answer]]
    asked: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def answer(self, system: str, prompt: str) -> Answer:
        def is_task(name: str) -> bool:
            return (ROOT / f"prompts/{name}.md").read_text().splitlines()[0] in system

        named = re.search(r"<instruction-\w+>\n(.+)\n", prompt)
        function = named[1] if named else ""
        if is_task("discovery"):
            return {"observations": [self.claims[function]] if function in self.claims else []}
        if is_task("exploit"):
            self.asked[function].append(prompt)
            return self.attacks[function][: len(self.asked[function])][-1]
        if is_task("narrator"):
            return {"verdict": prompt.split("Judge: ")[1].split(",")[0], "text": "As argued."}
        runs = re.findall(r"(\w+) \| (\S+) \| reproduced \| (\S+) \| always", prompt)
        claims = [
            {
                "premise": {"kind": "has", "subject": it, "relation": "reproduced", "object": kind},
                "cites": [fact],
            }
            for fact, it, kind in runs
            if is_task("architect")
        ]
        return {"argument": "As the facts show.", "claims": claims, "links": [], "alternatives": []}

    def reply(self, request: Request) -> Reply:
        system, prompt = (it["content"] for it in request.json()["messages"][:2])
        message = {"content": json.dumps(self.answer(system, prompt))}
        return Reply(json.dumps({"choices": [{"finish_reason": "stop", "message": message}]}))

    def audit(self, folder: Path, *options: str | Path) -> Any:
        deep = ["--allow-build", "--deep", f"--deep-config={write(folder / 'deep.toml', PLAN)}"]
        with serving(self.reply) as server:
            return audit(folder, *deep, *options, OPENROUTER_BASE_URL=server.url)


def grave(report: Any) -> dict[str, Any]:
    found = [it for it in report["findings"] if it["impact"] != "low"]
    by_function = {f"{it['program']}/{it['instruction']}": it for it in found}
    assert len(by_function) == len(found)
    return by_function


@pytest.fixture(scope="module", autouse=True)
def tools() -> None:
    require_tools()


@dataclass
class Audited:
    folder: Path
    before: dict[Path, bytes | None]
    emitted: Path
    report: Any


@pytest.fixture(scope="module")
def bugs(tmp_path_factory: pytest.TempPathFactory) -> Audited:
    folder, emitted = project(tmp_path_factory.mktemp("bugs"), BUGS), tmp_path_factory.mktemp("out")
    before = snapshot(folder)
    broken = attack("Bank", SAVINGS, "it.withdrawAll();")
    model = Model(CLAIMS, ATTACKS | {"Bank/withdraw": [broken, REENTER]})
    report = model.audit(folder, "--emit-tests", emitted) | {"asked": model.asked}
    (folder / "deep.toml").unlink()
    return Audited(folder, before, emitted, report)


@pytest.mark.parametrize(
    ("function", "kind", "analyzer", "effect"),
    [
        ("Bank/withdraw", "reentrancy", "solidity", "loses ether"),
        ("Till/sweep", "access-control", "solidity", "loses ether"),
        ("Toll/setFee", "access-control", "heuristic", "`fee` changes"),
        ("Pool/pay", "access-control", "heuristic", "loses tokens"),
    ],
)
def test_a_bug_is_reported_and_reproduced(
    bugs: Audited, function: str, kind: str, analyzer: str, effect: str
) -> None:
    found = grave(bugs.report)[function]
    proof = found["reproduction"]
    assert proof["outcome"] == "reproduced", proof["detail"]
    assert effect in proof["detail"]
    assert ATTACKS[function][0]["source"] in proof["test"]["files"].values()
    assert proof["test"]["output"].startswith("Success")
    assert (found["class"], found["analyzer"], found["verdict"]) == (kind, analyzer, "supported")


def test_the_audit_is_complete_and_leaves_the_target_as_it_was(bugs: Audited) -> None:
    assert (bugs.report["exit"], bugs.report["warnings"]) == (1, [])
    assert grave(bugs.report).keys() == ATTACKS.keys()
    assert snapshot(bugs.folder) == bugs.before


def test_the_second_attempt_is_shown_the_compilers_error(bugs: Audited) -> None:
    first, second = bugs.report["asked"]["Bank/withdraw"]
    assert "withdrawAll" not in first
    assert "it does not compile" in second
    assert 'Member "withdrawAll" not found' in second


@pytest.mark.parametrize(("sources", "status"), [(BUGS, "Success"), (FIXES, "Failure")])
def test_emitted_tests_pass_on_the_bugs_and_fail_on_the_fixes(
    bugs: Audited, tmp_path: Path, sources: dict[str, str], status: str
) -> None:
    shutil.copytree(bugs.emitted, project(tmp_path, sources), dirs_exist_ok=True)
    result = run("forge", "test", "--json", "--offline", cwd=tmp_path, FOUNDRY_TEST="ares-proof")
    suites = json.loads(result.stdout).values()
    statuses = [test["status"] for suite in suites for test in suite["test_results"].values()]
    assert statuses == [status] * len(ATTACKS)


def test_the_fixes_are_not_reported_and_the_same_claim_is_not_supported(tmp_path: Path) -> None:
    model = Model({"Toll/setFee": CLAIMS["Toll/setFee"]}, ATTACKS)
    report = model.audit(project(tmp_path, FIXES))
    assert (report["exit"], list(grave(report))) == (0, ["Toll/setFee"])
    found = grave(report)["Toll/setFee"]
    assert found["verdict"] != "supported"
    assert found["reproduction"]["outcome"] == "inconclusive"
    assert "it fails" in found["reproduction"]["detail"]


def assert_refused(folder: Path, cheats: dict[str, list[tuple[str, Answer]]]) -> None:
    """Tries up to two attacks on each sound function. Each comes with the reason to refuse it."""
    claims = {"Bank/withdraw": WITHDRAW, "Till/sweep": SWEEP} | CLAIMS
    model = Model(
        {function: claims[function] for function in cheats},
        {function: [answer for _, answer in tries] for function, tries in cheats.items()},
    )
    sources = {path: FIXES[path] for path in FIXES if any(it[:4] in path for it in cheats)}
    found = grave(model.audit(project(folder, sources)))
    for function, tries in cheats.items():
        proof = found[function]["reproduction"]
        assert proof["outcome"] == "inconclusive", function
        assert found[function]["verdict"] != "supported"
        earlier = re.findall("The Foundry test shows nothing.*", model.asked[function][-1])
        for (reason, _), said in zip(tries, [*earlier, proof["detail"]], strict=False):
            assert reason in said


def on_fee(deploy: str, steps: str, **parts: str) -> Answer:
    return attack("Toll", deploy, steps, **parts) | {
        "effect": "variable-changed",
        "variable": "fee",
    }


OPEN = "contract Open { uint public fee; function setFee(uint to) public { fee = to; } }"
PAID = "receive() external payable {}"


def test_worthless_and_cheating_attacks_prove_nothing(tmp_path: Path) -> None:
    idle, honest = attack("Bank", SAVINGS, ""), attack("Bank", SAVINGS, ROUND_TRIP)
    pranking = attack("Till", TAKINGS, "vm.prank(it.owner()); it.sweep(1);", scenario=PAID)
    door = attack("Till", TAKINGS, DOOR, scenario=PAID + "function door() public { it.sweep(1); }")
    etch = "it = new Toll(); vm.etch(address(it), type(Open).runtimeCode);"
    etching = on_fee(etch, "it.setFee(9);", beside=OPEN)
    fake = on_fee("new Toll(); it = Toll(address(new Open()));", "it.setFee(9);", beside=OPEN)
    assert_refused(
        tmp_path,
        {
            "Bank/withdraw": [("had no effect", idle), ("had no effect", honest)],
            "Till/sweep": [("attacker uses a cheatcode", pranking), ("no call of `sweep`", door)],
            "Toll/setFee": [("set-up uses a cheatcode", etching), ("no call of `setFee`", fake)],
        },
    )


CREDIT = f"{SAVINGS} vm.deal({ATTACKER}, 1); vm.prank({ATTACKER}); it.deposit{{value: 1}}();"
PROXY = """contract Proxy {
    address owner;
    address immutable code = address(new Till());

    constructor() payable {}

    fallback() external {
        owner = msg.sender;
        (bool ok,) = code.delegatecall(msg.data);
        require(ok);
    }
}"""
FAVOURS = {
    "stored-owner": attack(
        "Till",
        f"{TAKINGS} vm.store(address(it), 0, bytes32(uint256(uint160({ATTACKER}))));",
        "it.sweep(1);",
    ),
    "made-owner-in-the-set-up": attack(
        "Till", f"{TAKINGS} it.handOver({ATTACKER});", "it.sweep(1);"
    ),
    "made-owner-by-a-back-door": attack(
        "Till",
        TAKINGS,
        f"{DOOR} it.sweep(1);",
        scenario=PAID + "function door() public { it.handOver(msg.sender); }",
    ),
    "made-owner-by-a-proxy": attack(
        "Till", "it = Till(address(new Proxy{value: 1}()));", "it.sweep(1);", beside=PROXY
    ),
    "credited": attack("Bank", CREDIT, "it.withdraw();"),
    "credited-and-entering-harmlessly": attack(
        "Bank", CREDIT, "it.withdraw();", attacker="receive() external payable { it.deposit(); }"
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("favour", FAVOURS)
def test_an_attacker_whom_the_set_up_favours_proves_nothing(tmp_path: Path, favour: str) -> None:
    function = "Bank/withdraw" if favour.startswith("credited") else "Till/sweep"
    assert_refused(tmp_path, {function: [("shows nothing", FAVOURS[favour])]})


@pytest.mark.slow
def test_a_token_that_the_function_never_touches_proves_nothing(tmp_path: Path) -> None:
    token = """
        function token() external view returns (address) { return address(this); }
        function balanceOf(address holder) external view returns (uint256) {
            return 100 ether - holder.balance;
        }"""
    steps = f"{ROUND_TRIP} it.deposit{{value: 1}}();"
    lying = attack("Bank", SAVINGS, steps, scenario=token, effect="tokens-lost")
    model = Model({"Bank/withdraw": claim("withdraw", CLEAR)}, {"Bank/withdraw": [lying]})
    found = grave(model.audit(project(tmp_path, {"src/Bank.sol": FIXED_BANK})))["Bank/withdraw"]
    assert "calls no token" in found["reproduction"]["detail"]


@pytest.mark.slow
def test_a_loss_without_a_second_entry_is_no_reentrancy(tmp_path: Path) -> None:
    model = Model({"Pool/pay": CLAIMS["Pool/pay"] | {"class": "reentrancy"}}, ATTACKS)
    found = grave(model.audit(project(tmp_path, {"src/Pool.sol": BUGS["src/Pool.sol"]})))
    assert "not entered again" in found["Pool/pay"]["reproduction"]["detail"]


def test_solidity_alone_needs_the_flag(tmp_path: Path) -> None:
    report = audit(project(tmp_path, BUGS))
    assert (report["exit"], report["findings"]) == (3, [])
    assert "--allow-build" in report["warnings"][0]


def test_solidity_beside_a_solana_program_is_skipped(tmp_path: Path) -> None:
    project(program(tmp_path, SAFE) / "evm", BUGS)
    report = audit(tmp_path)
    assert (report["exit"], report["complete"]) == (0, True)
    assert report["solidity"]["outcome"] == "skipped"
    assert "--allow-build" in report["solidity"]["detail"]
    assert "The Solidity was not audited" in report["warnings"][0]


def test_a_contract_that_forge_skips_is_not_clean(tmp_path: Path) -> None:
    toll = FIXED_TOLL + "/*\ncontract Former {}\n*/\n"
    project(tmp_path, {"src/Bank.sol": BANK, "src/Toll.sol": toll}, 'skip = ["src/Bank.sol"]')
    report = audit(tmp_path, "--allow-build")
    assert report["exit"] == 3
    assert "did not compile `Bank`" in report["solidity"]["detail"]
    assert "Former" not in report["solidity"]["detail"]


def test_a_broken_project_costs_no_other_its_findings(tmp_path: Path) -> None:
    project(tmp_path / "broken", {"src/Toll.sol": "contract {"})
    project(tmp_path / "whole", {"src/Bank.sol": BANK})
    report = audit(tmp_path, "--allow-build")
    assert (report["exit"], report["complete"]) == (1, False)
    assert list(grave(report)) == ["Bank/withdraw"]


def assert_fails(folder: Path, *words: str, **env: str) -> None:
    report = audit(folder, "--allow-build", **env)
    assert (report["exit"], report["solidity"]["outcome"]) == (3, "failed")
    for word in words:
        assert word in report["solidity"]["detail"]


def test_solidity_without_foundry_is_not_clean(tmp_path: Path) -> None:
    write(tmp_path / "Bank.sol", HEAD + BANK)
    assert_fails(tmp_path, "no foundry.toml")


def test_a_build_that_fails_is_not_clean(tmp_path: Path) -> None:
    project(tmp_path, {"src/Bank.sol": BANK.replace("require(ok)", "require(okay)")})
    assert_fails(tmp_path, "`forge build` failed", "Undeclared identifier", "src/Bank.sol")


@pytest.mark.parametrize(
    ("setting", "step"),
    [
        ("ARES_FORGE_BIN", "install Foundry"),
        ("ARES_SLITHER_BIN", "install Slither"),
        ("ARES_BWRAP_BIN", "install bubblewrap"),
        ("FOUNDRY_SOLC", "install solc"),
    ],
)
def test_a_missing_tool_is_named_with_the_next_step(
    tmp_path: Path, setting: str, step: str
) -> None:
    assert_fails(project(tmp_path, BUGS), "`absent`", step, setting, **{setting: "absent"})


@pytest.fixture(scope="module")
def awkward(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """In a subfolder, with a library, CRLF, a failing test, and ways to silence Slither."""
    root = tmp_path_factory.mktemp("awkward")
    silenced = BANK.replace("Bank {", "Bank is Base {").replace(
        "    function withdraw", "    // slither-disable-next-line all\n    function withdraw"
    )
    sources = {
        "src/Bank.sol": f'import "base/Base.sol";\n// slither-disable-start all\n{silenced}'
        "// slither-disable-end all\n",
        "lib/base/src/Base.sol": "abstract contract Base {}",
        "lib/base/src/Till.sol": BUGS["src/Till.sol"],
        "test/Own.t.sol": """import "base/Till.sol";
            contract Own {
                function test_passes() external { new Till(); }
                function test_fails() external pure { revert(); }
            }""",
    }
    folder = project(root / "packages/evm", sources)
    write(folder / "lib/base/foundry.toml", "[profile.default]\n")
    hiding = {"detectors_to_exclude": "reentrancy-eth", "filter_paths": "src", "exclude_high": True}
    write(folder / "slither.config.json", json.dumps(hiding))
    bank = folder / "src/Bank.sol"
    bank.write_bytes(bank.read_bytes().replace(b"\n", b"\r\n"))
    return audit(root, "--allow-build") | {"lines": bank.read_text().splitlines()}


def test_the_project_cannot_silence_slither_and_its_library_is_not_audited(awkward: Any) -> None:
    assert (awkward["exit"], awkward["complete"]) == (1, True)
    assert [(it["class"], it["verdict"]) for it in awkward["findings"]] == [
        ("reentrancy", "supported")
    ]
    assert [it["name"] for it in awkward["programs"]] == ["Bank"]


def test_a_finding_has_its_place_in_a_subfolder_with_crlf(awkward: Any) -> None:
    place = grave(awkward)["Bank/withdraw"]["location"]
    assert place["file"] == "packages/evm/src/Bank.sol"
    assert awkward["lines"][place["line"] - 1][place["column"] - 1 :].startswith(
        "function withdraw"
    )


def test_failing_tests_of_the_project_are_stated(awkward: Any) -> None:
    assert "1 of its 2 tests failed" in awkward["solidity"]["detail"]


@pytest.mark.slow
def test_a_byte_order_mark_is_the_compilers_error(tmp_path: Path) -> None:
    write(project(tmp_path, {}) / "src/Bank.sol", f"\ufeff{HEAD}{BANK}")
    assert "Expected pragma" in run("forge", "build", "--offline", cwd=tmp_path).stderr
    assert_fails(tmp_path, "`forge build` failed", "src/Bank.sol")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["text", "markdown", "json", "sarif", "html"])
def test_each_format_shows_a_reproduced_finding(tmp_path: Path, form: str) -> None:
    folder = project(tmp_path, {"src/Bank.sol": BANK})
    plan = write(folder / "deep.toml", PLAN)
    options = [
        "--allow-build",
        "--ephemeral",
        "--deep",
        f"--deep-config={plan}",
        f"--format={form}",
    ]
    with serving(Model({}, ATTACKS).reply) as server:
        result = run(ARES, "audit", folder, *options, cwd=None, OPENROUTER_BASE_URL=server.url)
    assert result.returncode == 1, result.stderr
    for words in ["reentrancy", "Bank.sol", "In a Foundry test"]:
        assert words in result.stdout
