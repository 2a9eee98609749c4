//! LiteSVM, set up for calls whose signatures are stated instead of made.

use litesvm::LiteSVM;
use solana_account::Account;
use solana_address::Address;
use solana_instruction::Instruction;
use solana_message::Message;
use solana_transaction::Transaction;

const SLOT: i64 = 500_000_000;
const SLOTS_PER_EPOCH: i64 = 432_000;
pub(crate) const NOW: i64 = 1_800_000_000;

/// It pays the fees, and is given to no instruction.
const FEE_PAYER: Address = Address::from_str_const("FeePayer11111111111111111111111111111111111");
const CLOCK: Address = Address::from_str_const("SysvarC1ock11111111111111111111111111111111");
const BUDGET: Address = Address::from_str_const("ComputeBudget111111111111111111111111111111");
const MOST_COMPUTE_UNITS: u32 = 1_400_000;

#[derive(Clone)]
pub(crate) struct Vm {
    pub svm: LiteSVM,
}

#[derive(Debug, Default, Clone)]
pub(crate) struct Sent {
    pub error: Option<String>,
    pub logs: Vec<String>,
    /// The programs that the instruction called in turn.
    pub called: Vec<Address>,
    pub units: u64,
}

/// What the clock's field says, so many seconds after the start.
pub(crate) fn clock_field(name: &str, elapsed: i64) -> Option<i64> {
    let slot = SLOT + elapsed * 5 / 2;
    match name {
        "unix_timestamp" | "epoch_start_timestamp" => Some(NOW + elapsed),
        "slot" => Some(slot),
        "epoch" | "leader_schedule_epoch" => Some(slot / SLOTS_PER_EPOCH),
        _ => None,
    }
}

impl Vm {
    pub(crate) fn new() -> Self {
        let svm = LiteSVM::new().with_sigverify(false).with_blockhash_check(false);
        let mut vm = Self { svm: svm.with_transaction_history(0) };
        vm.plant(FEE_PAYER, Address::default(), 1 << 60, &[]).expect("it is a wallet");
        vm.set_clock(0);
        vm
    }

    pub(crate) fn set_clock(&mut self, elapsed: i64) {
        let names =
            ["slot", "epoch_start_timestamp", "epoch", "leader_schedule_epoch", "unix_timestamp"];
        let time = names.map(|name| clock_field(name, elapsed).unwrap_or(0).to_le_bytes()).concat();
        let clock = self.account(CLOCK);
        self.plant(CLOCK, clock.owner, clock.lamports, &time).expect("it is a clock");
    }

    pub(crate) fn deploy(
        &mut self,
        program: Address,
        binary: &[u8],
        upgrader: Address,
    ) -> Result<(), String> {
        self.svm.add_program(program, binary).map_err(|error| error.to_string())?;
        let address = self.code_address(program).ok_or("it has no account for its code")?;
        let mut code = self.account(address);
        code.data[12] = 1;
        code.data[13..45].copy_from_slice(upgrader.as_ref());
        self.plant(address, code.owner, code.lamports, &code.data)
    }

    /// Of the account that holds the program's code and its upgrade authority.
    pub(crate) fn code_address(&self, program: Address) -> Option<Address> {
        Address::try_from(self.account(program).data.get(4..)?).ok()
    }

    /// Deploys a program that does nothing, and reports success.
    pub(crate) fn deploy_stand_in(&mut self, program: Address) -> Result<(), String> {
        self.deploy(program, &stand_in(), FEE_PAYER)
    }

    /// Writes an account directly, as no transaction could.
    pub(crate) fn plant(
        &mut self,
        address: Address,
        owner: Address,
        lamports: u64,
        data: &[u8],
    ) -> Result<(), String> {
        let account = Account { lamports, data: data.to_vec(), owner, ..Account::default() };
        self.svm.set_account(address, account).map_err(|error| error.to_string())
    }

    /// Empty if there is none.
    pub(crate) fn account(&self, address: Address) -> Account {
        self.svm.get_account(&address).unwrap_or_default()
    }

    /// Each account that an instruction marks as a signer counts as having signed.
    pub(crate) fn send(&mut self, mut instructions: Vec<Instruction>) -> Sent {
        let limit = [&[2][..], &MOST_COMPUTE_UNITS.to_le_bytes()].concat();
        instructions.push(Instruction { program_id: BUDGET, accounts: Vec::new(), data: limit });
        let message = Message::new(&instructions, Some(&FEE_PAYER));
        let keys = message.account_keys.clone();
        let (error, meta) = match self.svm.send_transaction(Transaction::new_unsigned(message)) {
            Ok(meta) => (None, meta),
            Err(failed) => (Some(failed.err.to_string()), failed.meta),
        };
        let inner = meta.inner_instructions.iter().flatten();
        let called = inner.map(|it| keys[usize::from(it.instruction.program_id_index)]).collect();
        let logs = meta.logs.into_iter().filter(|line| !line.contains("ComputeBudget111"));
        Sent { error, logs: logs.collect(), called, units: meta.compute_units_consumed }
    }
}

/// The least ELF file that the loader takes: a header, two instructions and three sections.
fn stand_in() -> Vec<u8> {
    const CODE: [u64; 2] = [0xb7, 0x95]; // r0 = 0; exit
    const NAMES: &[u8; 24] = b"\0.text\0.shstrtab\0\0\0\0\0\0\0\0";
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let parts: [Vec<u8>; 7] = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".into(),
        words(&[0x1_00f7_0003, 64, 64, 104, 0x38_0040 << 32, 0x2_0003_0040_0000]),
        words(&CODE),
        NAMES.into(),
        words(&[0; 8]),
        words(&[1 << 32 | 1, 6, 64, 64, 16, 0, 8, 0]),
        words(&[3 << 32 | 7, 0, 0, 80, 24, 0, 1, 0]),
    ];
    parts.concat()
}
