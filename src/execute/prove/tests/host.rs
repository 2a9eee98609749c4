//! Lets LiteSVM run a program that was built for the host, as Anchor and native programs must be
//! where there is no `cargo build-sbf`.
//!
//! The program runs in a process of its own, behind a built-in program. The real runtime checks
//! every change to an account, and the real token and system programs serve its calls. There is no
//! limit on compute or on the stack.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use sha2::{Digest, Sha256};
use solana_address::Address;
use solana_instruction::error::InstructionError;
use solana_instruction::{AccountMeta, Instruction};
use solana_program_runtime::declare_process_instruction;
use solana_program_runtime::invoke_context::InvokeContext;
use solana_program_runtime::memory_context::SerializedAccountMetadata;
use solana_program_runtime::serialization::{deserialize_parameters, serialize_parameters};
use solana_program_runtime::solana_sbpf::ebpf::MM_INPUT_START;
use solana_program_runtime::solana_sbpf::program::BuiltinFunctionDefinition;

use super::built;
use crate::execute::prove::vm::Vm;
use crate::execute::prove::well_known;

/// A built-in program has no state of its own, so one library at a time has an address.
static LIBRARIES: LazyLock<Mutex<HashMap<Address, PathBuf>>> = LazyLock::new(Mutex::default);

declare_process_instruction!(Relay, 1, |context| {
    let program =
        *context.transaction_context.get_current_instruction_context()?.get_program_key()?;
    let mut command = Command::new(built().join("runner"));
    command.arg(&LIBRARIES.lock().unwrap()[&program]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let result = serve(context, &mut child);
    child.kill().and_then(|()| child.wait()).unwrap();
    result
});

pub(super) fn deploy(vm: &mut Vm, program: Address, library: PathBuf) {
    LIBRARIES.lock().unwrap().insert(program, library);
    vm.svm.add_builtin(program, Relay::register);
}

fn serve(context: &mut InvokeContext, child: &mut Child) -> Result<(), InstructionError> {
    let current = context.transaction_context.get_current_instruction_context()?;
    let (input, _, places, _) = serialize_parameters(&current, false, false, false)?;
    let commit = |context: &InvokeContext, input: &[u8]| {
        let current = context.transaction_context.get_current_instruction_context()?;
        deserialize_parameters(&current, false, false, input, &places)
    };
    let mut answer = input.as_slice().to_vec();
    loop {
        let message = exchange(child, &answer).ok_or(InstructionError::ProgramFailedToComplete)?;
        let address = |bytes: &[u8]| Address::try_from(bytes).unwrap();
        answer = match &message.iter().map(Vec::as_slice).collect::<Vec<_>>()[..] {
            [b"log", text] => {
                let line = format!("Program log: {}", String::from_utf8_lossy(text));
                context.get_log_collector().inspect(|log| log.borrow_mut().log(&line));
                Vec::new()
            }
            [b"sha256", bytes] => Sha256::digest(bytes).to_vec(),
            [b"sysvar", id] => {
                let id = Address::try_from(*id)
                    .ok()
                    .or_else(|| well_known::suggested_by(str::from_utf8(id).ok()?));
                context
                    .environment_config
                    .sysvar_cache()
                    .sysvar_id_to_buffer(&id.unwrap())
                    .clone()
                    .unwrap_or_default()
            }
            [b"create", program, seeds @ ..] => {
                Address::create_program_address(seeds, &address(program))
                    .map_or(Vec::new(), |it| it.to_bytes().into())
            }
            [b"find", program, seeds @ ..] => {
                Address::try_find_program_address(seeds, &address(program))
                    .map_or(Vec::new(), |(found, bump)| [found.as_ref(), &[bump]].concat())
            }
            [b"invoke", input, program, metas, data, seeds @ ..] => {
                let meta = |it: &[u8]| AccountMeta {
                    pubkey: address(&it[..32]),
                    is_signer: it[32] == 1,
                    is_writable: it[33] == 1,
                };
                let call = Instruction {
                    program_id: address(program),
                    accounts: metas.chunks(34).map(meta).collect(),
                    data: data.to_vec(),
                };
                commit(context, input)?;
                context.native_invoke_signed(
                    call,
                    &Vec::from_iter(seeds.split(|seed| seed.len() > 32).skip(1)),
                )?;
                refreshed(context, input.to_vec(), &places)?
            }
            [b"end", input, status] => match u64::from_le_bytes((*status).try_into().unwrap()) {
                0 => return commit(context, input),
                status => return Err(status.into()),
            },
            other => panic!("the runner asks for {other:?}"),
        };
    }
}

/// The program holds pointers into its input, so what a callee changed is put in the old places.
fn refreshed(
    context: &InvokeContext,
    mut input: Vec<u8>,
    places: &[SerializedAccountMetadata],
) -> Result<Vec<u8>, InstructionError> {
    let current = context.transaction_context.get_current_instruction_context()?;
    for (place, at) in places.iter().zip(0..) {
        let account = current.try_borrow_instruction_account(at)?;
        let mut put = |address: u64, bytes: &[u8]| {
            input[(address - MM_INPUT_START) as usize..][..bytes.len()].copy_from_slice(bytes)
        };
        put(place.vm_lamports_addr, &account.get_lamports().to_le_bytes());
        put(place.vm_owner_addr, account.get_owner().as_ref());
        put(place.vm_data_addr - 8, &account.get_data().len().to_le_bytes());
        put(place.vm_data_addr, account.get_data());
    }
    Ok(input)
}

/// `None` if the program has crashed.
fn exchange(child: &mut Child, answer: &[u8]) -> Option<Vec<Vec<u8>>> {
    child.stdin.as_mut()?.write_all(&[&answer.len().to_le_bytes(), answer].concat()).ok()?;
    let output = child.stdout.as_mut()?;
    let mut take = |length: usize| {
        let mut bytes = vec![0; length];
        output.read_exact(&mut bytes).ok().map(|()| bytes)
    };
    let number = |bytes: Vec<u8>| bytes.try_into().ok().map(usize::from_le_bytes);
    (0..number(take(8)?)?).map(|_| take(8).and_then(number).and_then(&mut take)).collect()
}
