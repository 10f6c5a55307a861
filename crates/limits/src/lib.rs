//! Fair shares of a process's memory and concurrency, so that a few holders cannot starve the others.

mod budget;
mod fair_semaphore;
mod json;
mod share;

pub use budget::{Budget, Charge};
pub use fair_semaphore::{FairPermit, FairSemaphore};
pub use json::{parsed_size, parsed_size_limit};
