//! What every serving command is built from: ports, the wiring of each service, and the life of the process.

pub mod installation;
pub mod port;
pub mod process;
pub mod wiring;
