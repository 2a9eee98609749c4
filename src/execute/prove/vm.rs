//! LiteSVM, set up for calls whose signatures are stated instead of made.

use litesvm::LiteSVM;
use solana_account::Account;
use solana_address::Address;
use solana_instruction::Instruction;
use solana_message::Message;
use solana_transaction::Transaction;

pub(crate) const SLOT: u64 = 500_000_000;
pub(crate) const EPOCH: u64 = SLOT / 432_000;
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

#[derive(Debug)]
pub(crate) struct Sent {
    pub error: Option<String>,
    pub logs: Vec<String>,
    /// The programs that the instruction called in turn.
    pub called: Vec<Address>,
}

impl Vm {
    pub(crate) fn new() -> Self {
        let svm = LiteSVM::new().with_sigverify(false).with_blockhash_check(false);
        let mut vm = Self { svm: svm.with_transaction_history(0) };
        vm.plant(FEE_PAYER, Address::default(), 1_000_000_000, &[]).expect("it is a wallet");
        let time = [SLOT, NOW as u64, EPOCH, EPOCH, NOW as u64].map(u64::to_le_bytes).concat();
        let clock = vm.account(CLOCK);
        vm.plant(CLOCK, clock.owner, clock.lamports, &time).expect("it is a clock");
        vm
    }

    pub(crate) fn deploy(&mut self, program: Address, binary: &[u8]) -> Result<(), String> {
        self.svm.add_program(program, binary).map_err(|error| error.to_string())
    }

    /// Deploys a program that does nothing, and reports success.
    pub(crate) fn deploy_stand_in(&mut self, program: Address) -> Result<(), String> {
        self.deploy(program, &stand_in())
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

    /// Each account that the instruction marks as a signer counts as having signed.
    pub(crate) fn send(&mut self, instruction: Instruction) -> Sent {
        let limit = [&[2][..], &MOST_COMPUTE_UNITS.to_le_bytes()].concat();
        let budget = Instruction { program_id: BUDGET, accounts: Vec::new(), data: limit };
        let message = Message::new(&[instruction, budget], Some(&FEE_PAYER));
        let keys = message.account_keys.clone();
        let (error, meta) = match self.svm.send_transaction(Transaction::new_unsigned(message)) {
            Ok(meta) => (None, meta),
            Err(failed) => (Some(failed.err.to_string()), failed.meta),
        };
        let inner = meta.inner_instructions.iter().flatten();
        let called = inner.map(|it| keys[usize::from(it.instruction.program_id_index)]).collect();
        let logs = meta.logs.into_iter().filter(|line| !line.contains("ComputeBudget111"));
        Sent { error, logs: logs.collect(), called }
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
