//! Bad input exits 2 with the file, the place, the cause and the remedy.

use crate::support::*;

const GOOD: &str = "time,op,key,size,ttl\n0,get,a,10,\n1,get,a,10,\n";

#[test]
fn a_broken_row_is_named_by_its_line() {
    let lab = Lab::new();
    let rows = [
        ("2,get,b,ten,", "size is \"ten\""),
        ("2,get,b,-1,", "whole number"),
        ("2,fetch,b,1,", "op is \"fetch\""),
        ("soon,get,b,1,", "time is \"soon\""),
        ("2,get,b,1,x", "ttl is \"x\""),
        ("2,get", "2 fields"),
        ("2,get,b,c,1,5", "6 fields"),
        ("2,get,,1,", "key is empty"),
        ("1700000000000,get,b,1,", ":ms"),
    ];
    for ((row, cause), ending) in rows.into_iter().flat_map(|row| ["\n", "\r\n"].map(|ending| (row, ending))) {
        lab.write("t.csv", format!("{GOOD}\n{row}\n3,get,a,10,\n").replace('\n', ending))
            .refuses("compare t.csv", &["t.csv: line 5", cause]);
    }
}

#[test]
fn empty_cut_and_foreign_files_are_refused() {
    let lab = Lab::new();
    for empty in ["", "\n \n", "time,op,key,size,ttl\n", "OK\n"] {
        lab.write("t.csv", empty).refuses("compare t.csv", &["t.csv", "empty"]);
    }
    for name in ["t.csv.zst", "t.csv.gz", "t.csv.xz", "t.oracleGeneral"] {
        lab.ok(&format!("generate zipf {name} --requests 20000"));
        let whole = lab.read(name);
        lab.write(name, &whole[..whole.len() - 7]).refuses(&format!("compare {name} --policy lru"), &[name, "again"]);
    }
    lab.write("x", (0..4000u32).map(|at| (at * at / 7) as u8).collect::<Vec<_>>())
        .refuses("compare x", &["x: binary data"]);
    lab.write("r.conf", "maxmemory 1gb\n").refuses("compare r.conf", &["--conf"]);
    lab.refuses("compare nowhere.csv", &["nowhere.csv", "check the path"]);
}

#[test]
fn wrong_options_come_with_the_nearest_right_one() {
    let lab = Lab::new();
    let cases = [
        ("--policy allkeys-lur", "did you mean allkeys-lru?"),
        ("--policy random", "did you mean allkeys-random?"),
        ("--policy heap", "--expiry"),
        ("--set maxmemory-sample=3", "did you mean maxmemory-samples?"),
        ("--policy s3-fifo --set s3-fifo.small-share=2", "from 0.001 to 0.9"),
        ("--set active-expire-effort=11", "from 1 to 10"),
        ("--server rediss-8.8", "did you mean redis-8.8?"),
        ("--maxmemory 1.5gb", "1536mb"),
        ("--maxmemory 100kb", "an empty redis-8.8"),
        ("--server redis-7.0 --max-keys 5", "--server ideal"),
        ("--warmup 1h", "shorten --warmup"),
        ("--out t.csv", "also an input"),
        ("--out results.docx", ".json or .csv"),
    ];
    for (options, phrase) in cases {
        lab.write("t.csv", GOOD).refuses(&format!("compare t.csv {options}"), &[phrase]);
    }
}

#[test]
fn small_steps_back_are_counted_and_large_ones_refused() {
    let lab = Lab::new();
    lab.write("t.csv", format!("{GOOD}0.5,del,a,,\n2,get,a,10,\n"));
    assert_eq!(counts(&lab.run("t.csv --policy lru"), ["hits", "misses"]), [1, 2]);
    assert!(lab.notes("t.csv --policy lru").contains("step back in time, replayed in file order: 1."));
    lab.write("t.csv", format!("{GOOD}9000,get,a,1,\n5,get,a,1,\n")).refuses("compare t.csv", &["line 5", "sort"]);
}

#[test]
fn a_damaged_snapshot_is_an_error_with_its_offset() {
    let lab = Lab::new();
    lab.write("s.rdb", b"REDIS0010\x00\x01k\x01v\xFF12345678").refuses("inspect s.rdb", &["offset 15", "checksum"]);
    lab.write("s.rdb", b"REDIS0010\x00\x81\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFFk")
        .refuses("inspect s.rdb", &["offset 20", "ends before"]);
    lab.write("s.rdb", b"REDIS0010\x00\xC3\x02\x81\x00\xFF\xFF\xFF\xFF\xFF\xFF\xFFab")
        .refuses("inspect s.rdb", &["impossible length"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let output = Lab::new().shell_output("(evictlab generate zipf - --requests 900000; echo $? >&2) | head -1");
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("time,op,key,size,ttl\n".into(), "0\n".into()));
}

#[test]
fn a_failed_command_leaves_the_old_output() {
    let lab = Lab::new();
    lab.write("t.csv", GOOD).shell("evictlab compare t.csv --out old.json; evictlab convert t.csv old.evl");
    let old = ["old.json", "old.evl"].map(|name| lab.read(name));
    lab.write("t.csv", format!("{GOOD}oops\n")).refuses("compare t.csv --out old.json", &["line 4"]);
    lab.refuses("convert t.csv old.evl", &["line 4"]);
    assert!(["old.json", "old.evl"].map(|name| lab.read(name)) == old && lab.shell("ls -A | wc -l").trim() == "3");
}

#[test]
fn users_text_stays_text_and_secrets_stay_out() {
    let lab = Lab::new();
    lab.write("=a\x1b[2J.csv", "time,op,key,size,ttl\n0,get,\x1b[31m@x,1,\n0,get,=1+1,1,\n")
        .write("r.conf", "requirepass hunter2\nuser a on >hunter2\nhz 20\n");
    let commands = [
        "compare =a\x1b[2J.csv --conf r.conf --out out.csv",
        "inspect =a\x1b[2J.csv",
        "inspect r.conf",
        "convert =a\x1b[2J.csv -",
    ];
    let outputs =
        commands.map(|command| lab.ok(command)).map(|output| text(&[output.stdout, output.stderr].concat())).concat()
            + &text(&lab.read("out.csv"));
    assert!(
        !outputs.contains(['\x1b'])
            && !outputs.contains("hunter2")
            && outputs.contains("\n'=a")
            && outputs.contains(",%3D1+1,")
    );
    for command in [
        "compare redis://me:hunter2@host",
        "record redis://me:hunter2@host:x out.evl",
        "inspect a redis://:hunter2@host",
    ] {
        assert!(!text(&lab.refuses(command, &[]).stderr).contains("hunter2"), "{command}");
    }
}
