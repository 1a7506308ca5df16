//! Finds data races as the PTX memory model defines them.
//!
//! Each block has a time, which advances whenever one of its threads makes its accesses known to others. The
//! [`History`] keeps a few earlier accesses to each word, each with its agent and time. Each thread's
//! [`Clock`](clock::Clock) says up to which time it follows each thread, warp and block. So a barrier is one
//! entry, not one for each thread, and threads that know the same share one clock.
//!
//! An asynchronous operation has an agent of its own, which no barrier covers, and a wait adds that agent to
//! the clock. A missing wait is then a race like any other.

mod clock;
mod history;
mod order;
mod signals;

pub use history::{Agent, Class, History, Judge, Part, Record};
pub use order::Order;
pub use signals::Signals;
