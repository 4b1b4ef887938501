//! An audio callback that never calls the allocator: `cargo run --release --example audio_callback`.
//!
//! Commands come in through one split queue. Sounds that have ended go back through another, so
//! that the control thread frees them. A counting allocator checks every callback.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::thread;
use std::time::Duration;

use hazq::{Consumer, Producer, Queue};

/// The most sounds that the control thread has handed over and not yet got back.
const VOICES: usize = 16;
const SOUNDS: usize = 500;
const FRAMES: usize = 128;

enum Command {
    Play(Sound),
    Volume(f32),
}

struct Sound {
    samples: Vec<f32>,
    played: usize,
}

/// What the callback owns.
struct Mixer {
    commands: Consumer<Command>,
    garbage: Producer<Sound>,
    playing: Vec<Sound>,
    volume: f32,
}

impl Mixer {
    fn callback(&mut self, output: &mut [f32]) {
        while let Some(command) = self.commands.pop() {
            match command {
                Command::Play(sound) => self.playing.push(sound),
                Command::Volume(volume) => self.volume = volume,
            }
        }
        output.fill(0.0);
        for sound in &mut self.playing {
            for (frame, sample) in output.iter_mut().zip(&sound.samples[sound.played..]) {
                *frame += self.volume * sample;
                sound.played += 1;
            }
        }
        // There is room for every voice, so this does not allocate.
        let ended = |sound: &Sound| sound.played == sound.samples.len();
        while let Some(voice) = self.playing.iter().position(ended) {
            self.garbage.push(self.playing.swap_remove(voice));
        }
    }
}

fn main() {
    let (mut commands, inbox) = Queue::with_capacity(2 * VOICES).split();
    let (outbox, mut garbage) = Queue::with_capacity(VOICES).split();
    let mut mixer = Mixer {
        commands: inbox,
        garbage: outbox,
        playing: Vec::with_capacity(VOICES),
        volume: 1.0,
    };
    // Stands in for the audio driver's thread, which nobody gets to set up.
    let driver = thread::spawn(move || {
        let (mut output, mut callbacks) = ([0.0; FRAMES], 0);
        while !mixer.commands.is_disconnected() {
            let before = ALLOCATOR_CALLS.get();
            mixer.callback(&mut output);
            assert_eq!(
                ALLOCATOR_CALLS.get(),
                before,
                "the callback used the allocator"
            );
            callbacks += 1;
            thread::sleep(Duration::from_millis(1));
        }
        callbacks
    });

    let (mut started, mut freed) = (0, 0);
    while freed < SOUNDS && !garbage.is_disconnected() {
        if started < SOUNDS.min(freed + VOICES) {
            let tone = (0..fastrand::usize(100..2_000)).map(|frame| (frame as f32 / 20.0).sin());
            commands.push(Command::Volume(fastrand::f32()));
            commands.push(Command::Play(Sound {
                samples: tone.collect(),
                played: 0,
            }));
            started += 1;
        } else if garbage.pop().is_some() {
            freed += 1;
        } else {
            thread::sleep(Duration::from_millis(1));
        }
    }
    drop(commands);
    let callbacks = driver.join().unwrap();
    println!("{freed} sounds in {callbacks} callbacks, none of which allocated or freed");
}

thread_local! {
    static ALLOCATOR_CALLS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATOR_CALLS.set(ALLOCATOR_CALLS.get() + 1);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ALLOCATOR_CALLS.set(ALLOCATOR_CALLS.get() + 1);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.dealloc(block, layout) }
    }
}
