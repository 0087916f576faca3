//! What messaging keeps in the state folder.

pub mod absence;
pub mod desk;
pub mod handles;
pub mod owner;
pub mod shelf;
pub mod summary;
pub mod vigil;
