//! What is hidden, and what passes unchanged.

use toolgate_fuzz::Fuzzer;
use toolgate_secrets::{Context, HIDDEN, Mask, Name, Redactor, is_secret_name};

/// `#` stands for a hidden value in the result.
fn shown(redactor: &Redactor<'_>, text: &str) -> String {
    redactor.hide(text, Context::Any).map_or(text.into(), |hidden| hidden.replace(HIDDEN, "#"))
}

#[test]
fn a_name_is_judged_by_its_last_words() {
    let secret = "password Password passwd user_pass db.password password_hash hashedPassword client_secret apiKey \
        APIKey APIKEY x-api-key api_keys access_token accesstoken token tokens refreshToken page_access_token \
        SecretAccessKey private_key client-key-data secret_key_base Authorization Set-Cookie credentials password2 \
        recovery_codes secretValue X-Amz-Signature";
    for name in secret.split(' ') {
        assert!(is_secret_name(name), "{name}");
    }
    let plain = "id key sort_key public_key token_type token_url token_id secret_name password_changed_at tokenizer \
        next_page_token nextToken NextContinuationToken $skiptoken sync_token sha commit_hash signature monkey \
        country_code compass author secretary 密码 _";
    for name in plain.split(' ') {
        assert!(!is_secret_name(name), "{name}");
    }
    assert_eq!(["endCursor", "pageToken", "user_id"].map(Name::of), [Name::Paging, Name::Cursor, Name::Id]);
}

#[test]
fn secrets_in_text_are_hidden() {
    let (redactor, random) = (Redactor::new([], &[]), "a1B2c3D4".repeat(4));
    for prefix in ["ghp_", "github_pat_", "glpat-", "xoxb-", "sk_live_", "sk-", "sk-ant-api03-", "AIza", "npm_"] {
        assert_eq!(shown(&redactor, &format!("use {prefix}{random}.")), "use #.", "{prefix}");
    }
    let key = ["-----BEGIN RSA ", "PRIVATE KEY-----\nMIIE\n"].concat();
    for (text, expected) in [
        (format!("a {key}-----END RSA PRIVATE KEY----- b").as_str(), "a # b"),
        (&format!("cut {key}"), "cut #"),
        ("id AKIAIOSFODNN7EXAMPLE", "id #"),
        ("(eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln)", "(#)"),
        ("postgres://app:p@ss#1@db:5432/x redis://:pw@cache", "postgres://app:#@db:5432/x redis://:#@cache"),
        (&format!("https://{random}@git.example"), "https://#@git.example"),
        (&format!("$2y$10${random}"), "#"),
        ("sent Bearer abc123def456ghi", "sent Bearer #"),
        ("https://x.test/?a=1&access_token=abc&page_token=p2", "https://x.test/?a=1&access_token=#&page_token=p2"),
        ("access_token=abc&token_type=bearer", "access_token=#&token_type=bearer"),
        ("A=1\r\nexport DB_PASSWORD=a&b)c\r\nB=2", "A=1\r\nexport DB_PASSWORD=#\r\nB=2"),
        ("Server=db;Password=hunter;User=a", "Server=db;Password=#;User=a"),
        ("db:\n  password: hunter # old\n  user: a", "db:\n  password: # # old\n  user: a"),
        ("secret: |\n  one\n  two\nuser: a", "secret: |\n  #\nuser: a"),
        (r#"bad: {"password": "a \" b", "n": 1, "pin": 1234}"#, r##"bad: {"password": "#", "n": 1, "pin": #}"##),
        (r#"{\"api_key\":\"abc\"}"#, r##"{\"api_key\":\"#\"}"##),
        (&format!(r"a\nghp_{random} b%3Dsk-{random}"), r"a\n# b%3D#"),
        (r"a\napiKey=abc\nb", r"a\napiKey=#\nb"),
        (
            "- name: DB_PASSWORD\n  value: abc\n- name: HOST\n  value: db",
            "- name: DB_PASSWORD\n  value: #\n- name: HOST\n  value: db",
        ),
        (r#"<add key="ApiKey" value="abc"/>"#, r##"<add key="ApiKey" value="#"/>"##),
        ("<name>db.password</name> <value>abc</value>", "<name>db.password</name> <value>#</value>"),
        ("define( 'DB_PASSWORD', 'abc' );", "define( 'DB_PASSWORD', '#' );"),
        (r#"s:8:"password";s:3:"abc";"#, r##"s:8:"password";s:3:"#";"##),
        ("Your API key: abc123def, **Password:** hunter22 ", "Your API key: #, **Password:** # "),
        ("run --password hunter22 && curl -u editor:hunter22 x", "run --password # && curl -u editor:# x"),
        ("app:abc@tcp(db:3306)/shop", "app:#@tcp(db:3306)/shop"),
        (&format!("/bot123456789:AA{random}/send"), "/bot123456789:#/send"),
        (
            "?to=%2Fa%3Faccess_token%3Dabc123&b &quot;password&quot;:&quot;abc&quot;",
            "?to=%2Fa%3Faccess_token%3D#&b &quot;password&quot;:&quot;#&quot;",
        ),
        ("mysqldump -u root -h db -phunter22 shop", "mysqldump -u root -h db -p# shop"),
        (&format!("/maps?key={random}&q=a"), "/maps?key=#&q=a"),
        ("'token' => 'abc'", "'token' => '#'"),
        (r#"<a:Password t="x">é</a:Password><u secret="s"/>"#, r##"<a:Password t="x">#</a:Password><u secret="#"/>"##),
        ("<token><![CDATA[a<b]]></token>", "<token><![CDATA[#]]></token>"),
        ("Authorization: Basic dXNlcjpwdw==\nCookie: a=1; b=2", "Authorization: Basic #\nCookie: #"),
        ("the password: hunter22 was refused", "the password: # was refused"),
    ] {
        assert_eq!(shown(&redactor, text), expected);
    }
}

#[test]
fn ids_hashes_prose_and_code_pass() {
    let redactor = Redactor::new([], &Mask::ALL);
    for text in [
        "9fceb02d0ae598e95dc970b74767f19372d61af8 550e8400-e29b-41d4-a716-446655440000 eyJpZCI6MTAwfQ==",
        "2027-01-01T10:00:00+02:00 1798761600000 10.100.200.1000 v1.20.300 725653563933458433 0.4111111111111111",
        "sk-learn-examples-for-everyone task-1234567890abcdefghij npm_config_registry_url",
        "https://host:8080/@name https://host:80?to=@b ssh://git@host/x pkg@1.2.3",
        "Invalid token: it has expired. Reset your password: click below. Bearer authentication is used.",
        "token = get_token()\npassword = user.password\nf(token=token)\nif token == x\n  password: string;",
        "API_KEY=${API_KEY}\nTOKEN=$TOKEN\npassword: <password>\nmax_tokens=4096\nsecret: false\ntoken=",
        "It starts with -----BEGIN PRIVATE KEY----- as a rule. Use the --password option, or docker run -u 1000:1000.",
        "def ask(prompt='Password: ', stream=None):\n  token = self[0]\n  self.token = following\n  cookie2=False,",
        "PWD=/home/editor\nsort key: name123 logo@2x.png\ncredentials: include\nlock_token=abc",
        "mysql -u root -p shop --port 3306 /a?key=PROJ-1&key=9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Set <token> in the file, then <b>restart</b>. <password/> -----BEGIN PUBLIC KEY-----",
    ] {
        assert_eq!(redactor.hide(text, Context::Any), None, "{text}");
    }
    assert_eq!(redactor.hide("eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln", Context::Cursor), None);
    assert_eq!(redactor.hide("4111111111111111", Context::Id), None);
}

#[test]
fn the_credential_that_was_sent_is_hidden_however_it_is_quoted() {
    // The first is `editor:open sesame` in base64.
    let redactor = Redactor::new(["ZWRpdG9yOm9wZW4gc2VzYW1l", "a+b/c=long", "t1"], &[]);
    let text = "ZWRpdG9yOm9wZW4gc2VzYW1l, editor:open sesame, editor's open sesame, xa%2Bb%2Fc%3Dlong, t1, part1";
    assert_eq!(shown(&redactor, text), "#, #, editor's #, x#, #, part1");
    assert_eq!(redactor.hide("token=abc t1", Context::Revealed), Some(format!("token=abc {HIDDEN}")));

    let redactor = Redactor::new(["Zq8x/Lm+3vT9%41é&k=="], &[]);
    for spelling in [
        "Zq8x/Lm%2B3vT9%2541%C3%A9%26k",
        "Zq8x%252fLm%252B3vT9%252541%25C3%25A9%2526k",
        r"Zq8x\/Lm\u002B3vT9%41\u00e9\u0026k",
        "Zq8x&#x2F;Lm 3vT9%41&eacute;&amp;k",
    ] {
        assert_eq!(shown(&redactor, &format!("Zq8x/Lm {spelling}.")), "Zq8x/Lm #.", "{spelling}");
    }
}

#[test]
fn personal_data_is_hidden_only_where_it_is_masked() {
    for (mask, text, expected) in [
        (Mask::Email, "to <réd.o'x+a@mail.example.org>, a%40b.io.", "to <#>, #."),
        (Mask::Card, "4111 1111 1111 1111 123, 378282246310005, 4111111111111112", "# 123, #, 4111111111111112"),
        (Mask::Iban, "DE89 3704 0044 0532 0130 00 BE68 x, BE68 5390 0754 7034 BIC", "# BE68 x, # BIC"),
        (Mask::Iban, "GB82WEST12345698765432 GB83WEST12345698765432", "# GB83WEST12345698765432"),
        (Mask::Phone, "+44 20 7946 0958, (202) 555-0143, 202-555-0143, 020 7946 0958.", "#, #, #, #."),
    ] {
        assert_eq!(shown(&Redactor::new([], &[mask]), text), expected);
        assert_eq!(shown(&Redactor::new([], &[]), text), text);
    }
    assert!(Mask::Phone.is_named_by("mobileNumber") && !Mask::Phone.is_named_by("phone_type"));
}

#[test]
fn any_text_loses_the_credential_and_nothing_panics() {
    let seeds =
        ["password=é1&token: \"a\\\"\"\n<secret>x</secret> s3nt-credential", "a@b.io +1 202 555 0143 x://a:b@c"];
    let dictionary = r#"token password : = => > < </ " ' \" | é 🙂 eyJ ghp_ <![CDATA[ Bearer s3nt-credential DE89"#;
    let redactor = Redactor::new(["s3nt-credential"], &Mask::ALL);
    Fuzzer { seeds: &seeds, dictionary, rounds: 5_000 }.text(|text, _| {
        let hidden = redactor.hide(text, Context::Any);
        assert!(!hidden.as_deref().unwrap_or(text).contains("s3nt-credential"));
        hidden.is_some()
    });
}
