//! Runs one call of a program that was built for the host, and asks its parent for each syscall.
//! The parent, `src/execute/prove/tests/host.rs`, has the real runtime. This is no sandbox.
//!
//! A message is a list of byte strings, each after its length. The first names what is asked.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::io::{Read, Write};
use std::slice::from_raw_parts as bytes;
use std::sync::OnceLock;

/// Where the program's own allocator expects its heap.
const HEAP: usize = 0x3_0000_0000;
const HEAP_BYTES: usize = 256 << 10;
/// Stands in for the limit on compute. A panic that fills the heap with its backtrace never ends.
const SECONDS: c_uint = 5;

/// The address and the length of the accounts and data, as the loader lays them out.
static INPUT: OnceLock<(usize, usize)> = OnceLock::new();

unsafe extern "C" {
    safe fn alarm(seconds: c_uint) -> c_uint;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
    fn mmap(at: usize, length: usize, access: c_int, flags: c_int, file: c_int, offset: i64) -> usize;
}

/// `StableVec`: a pointer, a capacity and a length.
#[repr(C)]
struct Vector<T>(*const T, usize, usize);

#[repr(C)]
struct Instruction {
    accounts: Vector<[u8; 34]>,
    data: Vector<u8>,
    program: [u8; 32],
}

#[repr(C)]
struct CInstruction {
    program: &'static [u8; 32],
    accounts: &'static [CMeta],
    data: &'static [u8],
}

#[repr(C)]
struct CMeta {
    key: &'static [u8; 32],
    is_writable: u8,
    signs: u8,
}

#[repr(C)]
struct AccountInfo {
    key: *const u8,
    lamports: usize,
    /// An `Rc<RefCell<&mut [u8]>>`: two counts, the borrow flag, a pointer and a length.
    data: *mut [usize; 5],
    rest: [usize; 3],
}

fn receive() -> Vec<u8> {
    let mut length = [0; 8];
    std::io::stdin().read_exact(&mut length).unwrap_or_else(|_| std::process::exit(0));
    let mut part = vec![0; usize::from_le_bytes(length)];
    std::io::stdin().read_exact(&mut part).unwrap();
    part
}

fn ask(parts: &[&[u8]]) -> Vec<u8> {
    let mut message = parts.len().to_le_bytes().to_vec();
    parts.iter().for_each(|part| message.extend([&part.len().to_le_bytes(), *part].concat()));
    std::io::stdout().write_all(&message).and_then(|()| std::io::stdout().flush()).unwrap();
    receive()
}

fn input() -> &'static mut [u8] {
    let (start, length) = *INPUT.get().unwrap();
    unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) }
}

/// Copies an answer to its place. An empty one is a failure.
unsafe fn answer(to: *mut u8, answer: &[u8]) -> u64 {
    unsafe { to.copy_from(answer.as_ptr(), answer.len()) };
    answer.is_empty().into()
}

/// A call that fails never returns: the parent ends this process.
fn invoke(program: &[u8; 32], metas: &[u8], data: &[u8], signers: &[&[&[u8]]]) {
    let mut message = vec![&b"invoke"[..], input(), program, metas, data];
    for seeds in signers {
        message.push(b"next signer: no seed is as long as this");
        message.extend(*seeds);
    }
    let after = ask(&message);
    input().copy_from_slice(&after);
}

macro_rules! syscalls {
    ($(fn $name:ident($($argument:tt: $ty:ty),*) $body:block)*) => {
        $(#[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> u64 { unsafe { $body } })*
    };
}

syscalls! {
    fn sol_log_(text: *const u8, length: usize) { ask(&[b"log", bytes(text, length)]); 0 }
    fn sol_log_64_() { 0 }
    fn sol_log_pubkey() { 0 }
    fn sol_log_data() { 0 }
    fn sol_log_compute_units_() { 0 }
    fn sol_set_return_data() { 0 }
    fn sol_get_return_data() { 0 }
    fn sol_get_stack_height() { 1 }
    fn sol_panic_() { std::process::exit(1) }
    fn sol_memcpy_(to: *mut u8, from: *const u8, length: usize) { to.copy_from(from, length); 0 }
    fn sol_memmove_(to: *mut u8, from: *const u8, length: usize) { to.copy_from(from, length); 0 }
    fn sol_memset_(to: *mut u8, byte: u8, length: usize) { to.write_bytes(byte, length); 0 }
    fn sol_memcmp_(left: *const u8, right: *const u8, length: usize, order: *mut i32) {
        *order = bytes(left, length).cmp(bytes(right, length)) as i32;
        0
    }
    fn sol_sha256(parts: *const &[u8], count: usize, to: *mut u8) {
        answer(to, &ask(&[b"sha256", &bytes(parts, count).concat()]))
    }
    fn sol_get_clock_sysvar(to: *mut u8) { answer(to, &ask(&[b"sysvar", b"clock"])) }
    fn sol_get_rent_sysvar(to: *mut u8) { answer(to, &ask(&[b"sysvar", b"rent"])) }
    fn sol_get_sysvar(id: *const u8, to: *mut u8, start: usize, length: usize) {
        answer(to, ask(&[b"sysvar", bytes(id, 32)]).get(start..start + length).unwrap_or_default())
    }
    fn sol_create_program_address(seeds: *const &[u8], count: usize, program: *const u8, to: *mut u8) {
        answer(to, &ask(&[&[b"create", bytes(program, 32)], bytes(seeds, count)].concat()))
    }
    fn sol_try_find_program_address(seeds: *const &[u8], count: usize, program: *const u8, to: *mut u8, bump: *mut u8) {
        let found = ask(&[&[b"find", bytes(program, 32)], bytes(seeds, count)].concat());
        answer(to, found.get(..32).unwrap_or_default()) | answer(bump, found.get(32..).unwrap_or_default())
    }
    fn sol_invoke_signed_rust(call: *const Instruction, infos: *const AccountInfo, count: usize, signers: *const &[&[u8]], signing: usize) {
        let Instruction { accounts, data, program } = &*call;
        invoke(program, &bytes(accounts.0, accounts.2).concat(), bytes(data.0, data.2), bytes(signers, signing));
        for info in bytes(infos, count) {
            let cell = &mut *info.data;
            cell[4] = *(cell[3] as *const usize).sub(1);
        }
        0
    }
    fn sol_invoke_signed_c(call: *const CInstruction, _: usize, _: usize, signers: *const &[&[u8]], signing: usize) {
        let CInstruction { program, accounts, data } = &*call;
        let metas = accounts.iter().map(|it| [&it.key[..], &[it.signs, it.is_writable]].concat());
        invoke(program, &metas.flatten().collect::<Vec<_>>(), data, bytes(signers, signing));
        0
    }
}

fn main() {
    alarm(SECONDS);
    let path = CString::new(std::env::args().nth(1).expect("give the library")).unwrap();
    let given = receive();
    let aligned = vec![0_u128; given.len().div_ceil(16)].leak().as_mut_ptr();
    INPUT.set((aligned as usize, given.len())).unwrap();
    input().copy_from_slice(&given);
    let status = unsafe {
        // Private, anonymous, and at that very address.
        assert_eq!(mmap(HEAP, HEAP_BYTES, 3, 0x10_0022, -1, 0), HEAP);
        let library = dlopen(path.as_ptr(), 2);
        assert!(!library.is_null(), "{:?}", CStr::from_ptr(dlerror()));
        let entrypoint = dlsym(library, c"entrypoint".as_ptr());
        std::mem::transmute::<*mut c_void, extern "C" fn(*mut u8) -> u64>(entrypoint)(input().as_mut_ptr())
    };
    ask(&[b"end", input(), &status.to_le_bytes()]);
}
