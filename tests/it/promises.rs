//! The ten promises, a module each. Every test here fails if its promise is broken.

mod at_most_once;
mod everything_is_bounded;
mod keys_are_not_lost_quietly;
mod no_record_no_call;
mod off_means_off;
mod only_declared_arguments_leave;
mod secrets_stay_out_of_the_model;
mod the_log_is_not_a_copy;
mod the_user_is_the_boundary;
mod what_is_reported_is_true;
