//! Times hazq beside its rivals. `--help` lists the options.

mod suites;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, arg, value_parser};
use peers::{Filter, Options, Suite};

use suites::SUITES;

const ROUNDS: u16 = 9;
const QUICK_ROUNDS: u16 = 3;

fn command() -> Command {
    let filter = |arg: Arg| arg.action(ArgAction::Append).value_delimiter(',');
    let suites = PossibleValuesParser::new(SUITES.iter().map(|&(name, _)| name));
    Command::new("peers").about("Times hazq beside its rivals, in interleaved rounds").args([
        arg!([suite] ... "The suites to run [default: all]").value_parser(suites).ignore_case(true),
        filter(arg!(-t --table <TEXT> "Only tables whose title contains one of these, separated by commas")),
        filter(arg!(-r --row <TEXT> "Only such rows")),
        filter(arg!(-c --contender <TEXT> "Only such contenders")),
        arg!(-n --rounds <N>)
            .help(format!("Measurements of each cell [default: {ROUNDS}]"))
            .value_parser(value_parser!(u16).range(1..)),
        arg!(-q --quick).help(format!("A fifth of the work, and {QUICK_ROUNDS} rounds")),
        arg!(--charts <FOLDER> "Draw the charts of the tables measured there").value_parser(value_parser!(PathBuf)),
        arg!(-w --write "Write the suites' main tables to docs/performance.md, and their charts to docs/charts/")
            .conflicts_with_all(["table", "row", "contender", "quick"]),
    ])
}

fn strings(arguments: &ArgMatches, name: &str) -> Vec<String> {
    arguments
        .get_many(name)
        .unwrap_or_default()
        .cloned()
        .collect()
}

fn main() -> ExitCode {
    match run(&command().get_matches()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &ArgMatches) -> Result<(), String> {
    if cfg!(debug_assertions) {
        return Err("timings need an optimised build: add --release".into());
    }
    let quick = arguments.get_flag("quick");
    let rounds = arguments.get_one("rounds").copied();
    let options = Options {
        tables: Filter(strings(arguments, "table")),
        rows: Filter(strings(arguments, "row")),
        contenders: Filter(strings(arguments, "contender")),
        rounds: rounds
            .unwrap_or(if quick { QUICK_ROUNDS } else { ROUNDS })
            .into(),
        quick,
    };
    let chosen = strings(arguments, "suite");
    let is_chosen = |name| chosen.is_empty() || chosen.iter().any(|c| c.eq_ignore_ascii_case(name));

    println!("{}", peers::machine());
    println!("± is half the interquartile range.");
    println!("× is the median of each round's ratio: above 1, hazq is ahead.\n");
    let mut measured = false;
    for &(name, fill) in SUITES.iter().filter(|&&(name, _)| is_chosen(name)) {
        let mut suite = Suite::new(name, &options);
        fill(&mut suite);
        measured |= !suite.is_empty();
        if let Some(folder) = arguments.get_one::<PathBuf>("charts") {
            suite
                .draw(folder)
                .map_err(|error| format!("cannot draw in {}: {error}", folder.display()))?;
        }
        if arguments.get_flag("write") {
            suite
                .write()
                .map_err(|error| format!("cannot write the {name} suite: {error}"))?;
        }
    }
    if measured {
        Ok(())
    } else {
        Err("no table, row and contender match the filters".into())
    }
}
