mod diff;
mod gate;
