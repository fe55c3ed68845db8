use proptest::prelude::*;

use super::*;

#[test]
fn ordinary_commands_stay_as_written() {
    for text in [
        "/opt/etl/nightly_revenue.sh >> /var/log/x.log 2>&1",
        "cd /opt/etl && flock -n /run/x.lock nice -n 10 timeout 1h python3 load.py --full --out=/srv/out/a.csv",
        "test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }",
        "[ -x /usr/lib/a ] && if [ ! -d /run/systemd/system ]; then /usr/lib/a >/dev/null; fi",
        "psql -h db01 -U etl -d dwh -f \"$HOME/my sql/a.sql\" > /srv/out/revenue_$(date +%Y-%m-%d).csv",
        "pg_dump -t sales.orders dwh | gzip > /backup/orders_`date +%F`.gz",
        "rsync -avz --delete /srv/out/ feed@partner.example.com:/in/",
        "/usr/bin/wget -O - -q http://localhost/cron.php",
        "/bin/bash -l  -c \"python3 my_script.py --output-file=/opt/output.json\"",
        "find /srv/out -mtime +30 -delete",
        "mkdir -p /u01/app/Reports && /u01/app/oracle/product/11.2.0/bin/LoadDailySales.ksh",
    ] {
        assert_eq!(command(text), text);
    }
}

#[test]
fn names_stay_beside_what_is_hidden() {
    for (text, shown) in [
        ("PGPASSWORD=x psql -c \"select 'a'\" dwh", "PGPASSWORD=*** psql -c *** dwh"),
        ("mysql -uetl -psecret dwh", "mysql -uetl -p*** dwh"),
        ("sqlplus -s scott/tiger@orcl @/opt/a.sql", "sqlplus -s scott/***@orcl @/opt/a.sql"),
        ("curl 'https://etl:p@ss/w@example.com/v1/a.csv?k=1'", "curl https://etl:***@example.com/v1/a.csv?***"),
        ("/opt/load.sh east --days 7 # ask Sam", "/opt/load.sh *** --days *** # ***"),
        ("sh -c 'load.sh --token abc'", "sh -c 'load.sh --token ***'"),
    ] {
        assert_eq!(command(text), shown);
    }
}

const PLACES: &[&str] = &[
    "A=§ load.sh",
    "env A=§ load.sh",
    "export A=§; load.sh",
    "load.sh --password §",
    "load.sh --api-key=§",
    "load.sh -p §",
    "load.sh -p§",
    "load.sh -password §",
    "mysql -p§ dwh",
    "sqlcmd -S db -U sa -P §",
    "sshpass -p § sftp a@b",
    "scp etl:§@host:/a /b",
    "sqlplus scott/§@db",
    "sqlldr userid=scott/§ control=a.ctl",
    "load.sh scott/§@db",
    "curl -u etl:§ https://a/",
    "curl -H 'Authorization: Bearer §' https://a/",
    "curl https://etl:§@a/b",
    "curl https://a/b?c=d&key=§",
    "curl 'https://a/b?mail=a@b&key=§'",
    "curl https://hooks.example.com/services/§",
    "load.sh 'jdbc:sqlserver://db;user=a;password=§'",
    "psql 'host=db password=§'",
    "psql -c \"alter role a password '§'\"",
    "java -Ddb.password=§ -jar a.jar",
    "echo § | kinit etl",
    "kinit etl <<< §",
    "load.sh ${A:-§} \"$(echo §)\" `echo §`",
    "su etl -c \"sh -c 'mysql -p§'\"",
    "perl -e 'connect(\"§\")'",
    "ssh db01 \"/opt/etl/load.sh '§'\"",
    "load.sh # §",
    "load.sh 'unfinished §",
];

#[test]
fn secrets_that_look_like_paths_flags_or_commands_are_hidden() {
    for secret in ["zebra", "Zebra9", "/zebra", "/zebra/x.csv", "-zebra", "--zebra", "zebra.txt", "a&zebra", "a;zebra"]
    {
        for place in PLACES.iter().filter(|place| !(place.contains("${") && secret.contains(['&', ';']))) {
            let shown = command(&place.replace('§', secret));
            assert!(!shown.to_lowercase().contains("zebra"), "{place} with {secret}: {shown}");
        }
    }
}

#[test]
fn tokens_are_hidden_wherever_they_stand() {
    for token in ["/k7MDeNG+bPxRfiCY/EXAMPLEKEY", "wJalrXUtnFEMI/K7MDENG", "-k7MDeNG", "--k7MDeNG9x", "k7MDeNGx=="] {
        let shown = command(&format!("load.sh {token}"));
        assert!(!shown.contains("7MD"), "{shown}");
    }
    assert_eq!(url("https://a.example/t/5f3c9a1e-77b2-4c1d/run"), "https://a.example/t/***/run");
}

#[test]
fn depth_and_length_are_limited() {
    assert!(command(&format!("{}secret", "a $(".repeat(3000))).len() < 100);
    assert_eq!(command(&"a ".repeat(LONGEST)), HIDDEN);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_word_that_is_no_name_never_shows(secret in "[a-zA-Z0-9]{0,4}[!#%^_]?qzq[a-zA-Z0-9]{0,8}", place in 0..=PLACES.len()) {
        let shown = command(&PLACES.get(place).unwrap_or(&"load.sh §").replace('§', &secret));
        prop_assert!(!shown.contains("qzq"), "{}", shown);
    }

    #[test]
    fn any_text_is_split_without_loss(text in r#"([-a$({})'"`\\ ;&|<>#=/é2]|sh -c |nice |://){0,24}"#) {
        prop_assert_eq!(lexer::tokens(&text).iter().map(|token| token.raw).collect::<String>(), text.clone());
        prop_assert!(!crate::command::name(&text).is_empty());
    }
}
