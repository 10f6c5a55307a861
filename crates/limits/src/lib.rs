//! Fair shares of a process's memory and concurrency, so that one holder cannot starve the others.

mod budget;
mod fair_semaphore;

pub use budget::{Budget, Charge};
pub use fair_semaphore::{FairPermit, FairSemaphore};
