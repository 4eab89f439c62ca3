//! A worker that compiles nothing, and answers as its settings say. It needs no crate.
//!
//! The settings are the words of `settings.txt`, of the arguments and of `ACO_TINY`:
//! `Instructions=120` sets a statistic, `do=panic` misbehaves, and either is for one shader alone
//! after `NAME:`. A shader holds `<<NAME>>`, or `<<NAME+N>>` for N more instructions.

use std::io::{Read, Write};
use std::{env, fs, io, process, thread, time};

fn text(text: &str) -> Vec<u8> {
    [&[0xdb][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

fn number(number: u64) -> Vec<u8> {
    [&[0xcf][..], &number.to_be_bytes()].concat()
}

fn list(items: &[Vec<u8>]) -> Vec<u8> {
    [vec![0x90 | items.len() as u8], items.concat()].concat()
}

fn map(fields: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let pairs = fields.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
    [0x80 | fields.len() as u8].into_iter().chain(pairs).collect()
}

fn send(mut out: impl Write, message: &[u8]) {
    let frame = [b"SDWF", &(message.len() as u32).to_le_bytes(), message].concat();
    out.write_all(&frame).and_then(|()| out.flush()).unwrap();
}

fn receive() -> Option<Vec<u8>> {
    let mut header = [0; 8];
    io::stdin().read_exact(&mut header).ok()?;
    let mut payload = vec![0; u32::from_le_bytes(header[4..].try_into().unwrap()) as usize];
    io::stdin().read_exact(&mut payload).ok()?;
    Some(payload)
}

/// Lets the real `worker` compile each shader, but with 1111111 turned into 2222222.
fn miscompile(worker: &str) {
    let mut command = process::Command::new(worker);
    let child = command.arg("worker").stdin(process::Stdio::piped()).spawn().unwrap();
    while let Some(mut message) = receive() {
        if let Some(at) = message.windows(4).position(|word| word == 1111111u32.to_le_bytes()) {
            message[at..at + 4].copy_from_slice(&2222222u32.to_le_bytes());
        }
        send(child.stdin.as_ref().unwrap(), &message);
    }
}

/// Appends a line to the file that `variable` names.
fn log(variable: &str, line: String) {
    if let Ok(path) = env::var(variable) {
        let mut file = fs::File::options().append(true).create(true).open(path).unwrap();
        file.write_all((line + "\n").as_bytes()).unwrap();
    }
}

fn hang() {
    let child = process::Command::new("sleep").arg("100").spawn().unwrap();
    log("TINY_HUNG", format!("{} {}", process::id(), child.id()));
    thread::sleep(time::Duration::from_secs(100));
}

fn compile(settings: &[&str], request: &str) -> Vec<u8> {
    let marker = request.split_once("<<").and_then(|(_, rest)| rest.split_once(">>"));
    let marker = marker.map_or("", |(marker, _)| marker);
    let (name, extra) = marker.split_once('+').unwrap_or((marker, "0"));
    log("TINY_LOG", name.into());
    let setting = |key: &str| {
        let words = settings.iter().rev().map(|it| it.strip_prefix(&format!("{name}:")).unwrap_or(it));
        words.filter_map(|word| word.strip_prefix(key)?.strip_prefix('=')).next()
    };
    match setting("do").unwrap_or_default() {
        "panic" => panic!("no registers left"),
        "abort" => process::abort(),
        "exit" => process::exit(0),
        "hang" => hang(),
        "hang-once" if fs::create_dir(env::temp_dir().join("hung")).is_ok() => hang(),
        "flood" => loop {
            print!("{}", "debug output ".repeat(1000));
        },
        "shout" => loop {
            eprint!("{}", "debug output ".repeat(1000));
        },
        "chatter" => eprintln!("{}", "debug output ".repeat(100_000)),
        "hog" => drop(std::hint::black_box(Vec::<u8>::with_capacity(5 << 30))),
        "nibble" => drop(std::hint::black_box(Vec::<u8>::with_capacity(100 << 20))),
        "fail" => return map(&[("failed", text("no luck"))]),
        "refuse" => return map(&[("unsupported", text("ray queries"))]),
        _ => {}
    }
    let value = |key, usual| setting(key).map_or(usual, |value| value.parse::<u64>().unwrap());
    let instructions = value("Instructions", 100) + extra.parse::<u64>().unwrap();
    let statistics = [("Instructions", instructions), ("VGPRs", value("VGPRs", 100)), ("Hash", value("Hash", 1))]
        .map(|(name, value)| map(&[("name", text(name)), ("value", number(value))]));
    let assembly = format!("s_nop {instructions}\ns_endpgm\n");
    let passes = [("read", name), ("select", &assembly)].map(|(pass, program)| list(&[text(pass), text(program)]));
    let executable = map(&[
        ("name", text("compute")),
        ("subgroup_size", number(64)),
        ("statistics", list(&statistics)),
        ("assembly", text(&assembly)),
        ("passes", list(&passes)),
    ]);
    map(&[("compiled", list(&[executable]))])
}

fn main() {
    if let Ok(worker) = env::var("TINY_MISCOMPILE") {
        return miscompile(&worker);
    }
    let words: Vec<String> = env::args().skip(1).chain(env::var("ACO_TINY")).collect();
    let words = [include_str!("settings.txt"), &words.join(" ")].join(" ");
    let settings: Vec<&str> = words.split_whitespace().collect();
    receive();
    send(io::stdout(), &map(&[
        ("version", number(if settings.contains(&"from-the-future") { 99 } else { 1 })),
        ("compiler", text("tiny")),
        ("target", text("GFX10.3")),
        ("files", list(&[text(env::current_exe().unwrap().to_str().unwrap())])),
    ]));
    while let Some(request) = receive() {
        send(io::stdout(), &compile(&settings, &String::from_utf8_lossy(&request)));
    }
}
