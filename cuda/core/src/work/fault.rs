//! Ends a block that makes a bad access, and lets the process live.
//!
//! The runtime runs each block's turn under [`guard`]. If the hardware catches an access there, the signal's handler
//! returns to the end of that call instead of to the instruction. Any other signal goes where it would have gone.

use crate::handles::lock;
use std::any::Any;
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
/// What each of the handlers passes a signal on to.
type Predecessors = [OnceLock<libc::sigaction>; 16];

/// A program may put a handler over ours at any time, and pass on to ours what is not for it. So ours has another
/// address over each different predecessor, and no signal goes in a circle.
static HANDLERS: [Handler; 16] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
    handle::<8>,
    handle::<9>,
    handle::<10>,
    handle::<11>,
    handle::<12>,
    handle::<13>,
    handle::<14>,
    handle::<15>,
];
/// For each of the signals.
static PREDECESSORS: [Predecessors; 2] = [const { [const { OnceLock::new() }; _] }; _];

/// Holds the thread's [`Recovery`] during a guarded call. A handler cannot use a thread-local variable, whose first
/// use in a library that was loaded late allocates.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

#[repr(C)]
struct Recovery {
    /// Those that the compiler cannot be told are lost, and where to go on.
    registers: [usize; 4],
    bad_address: Option<usize>,
}

/// Makes sure that the bad accesses of the next kernel come here first.
pub fn watch() {
    static INSTALLING: Mutex<()> = Mutex::new(());

    if !cpu::IS_SUPPORTED || is_ready(&action_for(SIGNALS[0])) {
        return;
    }
    let _installing = lock(&INSTALLING);
    if KEY.get().is_none() {
        let mut key = 0;
        // SAFETY: there is room for the key.
        if unsafe { libc::pthread_key_create(&mut key, None) } != 0 {
            return;
        }
        KEY.get_or_init(|| key);
        ptxaot_runtime::engine::GUARD.get_or_init(|| guard);
    }
    // The one that is looked at above comes last, so that another thread that finds it finds both.
    for (signal, predecessors) in SIGNALS.into_iter().zip(&PREDECESSORS).rev() {
        install(signal, predecessors);
    }
}

fn install(signal: c_int, predecessors: &Predecessors) {
    let mut action = action_for(signal);
    if !is_ours(&action) {
        // Test frameworks put the same handler back for each test, which must not use up the levels.
        let is_same = |known: &libc::sigaction| {
            (known.sa_sigaction, known.sa_flags) == (action.sa_sigaction, action.sa_flags)
        };
        let Some(level) = predecessors.iter().position(|slot| slot.get().is_none_or(is_same)) else { return };
        predecessors[level].get_or_init(|| action);
        action.sa_sigaction = HANDLERS[level] as usize;
    }
    // The mask and the other flags stay, so that the program's handler runs as it asked to.
    action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: the handler has the form that SA_SIGINFO asks for, and this library is never unloaded.
    unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
}

fn is_ours(action: &libc::sigaction) -> bool {
    HANDLERS.iter().any(|&handler| handler as usize == action.sa_sigaction)
}

/// A program that saves the handler with `signal` puts it back without its flags.
fn is_ready(action: &libc::sigaction) -> bool {
    is_ours(action) && action.sa_flags & libc::SA_SIGINFO != 0
}

fn action_for(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and this only reads the current one.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

/// The frames that a fault skips are generated code, and parts of the runtime that hold no lock while they touch a
/// kernel's memory.
fn guard(turn: &mut dyn FnMut()) -> Result<(), usize> {
    struct Call<'a>(&'a mut dyn FnMut(), Option<Box<dyn Any + Send>>);

    unsafe extern "C" fn enter(call: *mut c_void) {
        // SAFETY: it is the value below.
        let Call(turn, panic) = unsafe { &mut *call.cast::<Call>() };
        *panic = panic::catch_unwind(AssertUnwindSafe(turn)).err();
    }

    let key = *KEY.get().expect("`watch` makes the key before it gives out the guard");
    let (mut call, mut recovery) = (Call(turn, None), Recovery { registers: [0; _], bad_address: None });
    let pointer = &raw mut recovery;
    // SAFETY: the key holds the pointer only while that is valid, and `enter` takes a `Call` and does not unwind.
    unsafe {
        libc::pthread_setspecific(key, pointer.cast());
        cpu::call(enter, (&raw mut call).cast(), pointer);
        libc::pthread_setspecific(key, ptr::null());
    }
    if let Some(payload) = call.1 {
        panic::resume_unwind(payload);
    }
    recovery.bad_address.map_or(Ok(()), Err)
}

extern "C" fn handle<const LEVEL: usize>(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let predecessor = PREDECESSORS[usize::from(signal != SIGNALS[0])][LEVEL].get();
    let (Some(&key), Some(predecessor)) = (KEY.get(), predecessor) else { return };
    // SAFETY: the system passes valid records, the key holds null or this thread's recovery, and a predecessor is
    // called as its flags say.
    unsafe {
        let was_sent = info.as_ref().is_none_or(|info| info.si_code <= 0);
        if !was_sent && let Some(recovery) = libc::pthread_getspecific(key).cast::<Recovery>().as_mut() {
            recovery.bad_address = Some((*info).si_addr() as usize);
            return cpu::go_on_from(recovery.registers, &mut *context.cast());
        }
        if predecessor.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match predecessor.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            // An instruction that faulted runs again, and then ends the process.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler if predecessor.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// `call` notes in the recovery how to come back, and calls the function with its argument. It needs both pointers to
/// be valid. `go_on_from` makes a signal's handler return to there.
#[cfg(target_arch = "x86_64")]
mod cpu {
    use super::{Recovery, c_void};

    pub const IS_SUPPORTED: bool = true;

    pub unsafe fn call(
        function: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        recovery: *mut Recovery,
    ) {
        // SAFETY: whichever way the end is reached, each register is either restored or declared lost.
        unsafe {
            std::arch::asm!(
                "mov [rdx], rbx",
                "mov [rdx + 8], rbp",
                "mov [rdx + 16], rsp",
                "lea rax, [rip + 2f]",
                "mov [rdx + 24], rax",
                "call rsi",
                "2:",
                in("rdi") argument, in("rsi") function, in("rdx") recovery,
                out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                clobber_abi("C"),
            );
        }
    }

    pub fn go_on_from(registers: [usize; 4], context: &mut libc::ucontext_t) {
        for (name, value) in
            [libc::REG_RBX, libc::REG_RBP, libc::REG_RSP, libc::REG_RIP].into_iter().zip(registers)
        {
            context.uc_mcontext.gregs[name as usize] = value as i64;
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    use super::{Recovery, c_void};

    pub const IS_SUPPORTED: bool = true;

    pub unsafe fn call(
        function: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        recovery: *mut Recovery,
    ) {
        // SAFETY: whichever way the end is reached, each register is either restored or declared lost.
        unsafe {
            std::arch::asm!(
                "stp x19, x29, [x2]",
                "mov x3, sp",
                "adr x4, 2f",
                "stp x3, x4, [x2, 16]",
                "blr x1",
                "2:",
                in("x0") argument, in("x1") function, in("x2") recovery,
                out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
                out("x25") _, out("x26") _, out("x27") _, out("x28") _,
                clobber_abi("C"),
            );
        }
    }

    pub fn go_on_from(registers: [usize; 4], context: &mut libc::ucontext_t) {
        let machine = &mut context.uc_mcontext;
        [machine.regs[19], machine.regs[29], machine.sp, machine.pc] = registers.map(|value| value as u64);
    }
}

/// Only the interpreter runs on other CPUs, and no handler is installed.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod cpu {
    use super::{Recovery, c_void};

    pub const IS_SUPPORTED: bool = false;

    pub unsafe fn call(function: unsafe extern "C" fn(*mut c_void), argument: *mut c_void, _: *mut Recovery) {
        // SAFETY: the caller's promise.
        unsafe { function(argument) }
    }

    pub fn go_on_from(_: [usize; 4], _: &mut libc::ucontext_t) {}
}
