//! One hung app, noisy token, slow client or flood of bad credentials starves nobody else.

mod clients;
mod floods;
mod upstreams;
