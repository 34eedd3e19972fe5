"""What is masked, and what stays plain to see. The samples are made up, and joined at run time."""

import pytest

from clawhold.protocol.masking import MASK, holds_secret, masked

RANDOM = "q8Zr3Kx7Vb2Nw9Lm4Tc6Hy1Pd5Gs0JfAeUiOoXuW"
HEX = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('API_KEY = "{}"', "sk-ant-api03-" + RANDOM),
        (" OPENAI_API_KEY={}", "sk-proj-" + RANDOM),
        ("+DB_PASSWORD={}", "correcthorse"),
        ("-export STRIPE_KEY={}", HEX),
        ("SLACK_TOKEN={} # ours", HEX),
        ('  "password": "{}",', "hunter2!x"),
        ("  password: {}", "hunter2hunter2"),
        ('token = "{}"', HEX),
        ('secret := "{}"', "swordfish"),
        ("url = postgres://app:{}@db/main", "tiger99"),
        ("id = {}", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("x = ['{}']", "ghp_" + "a" * 36),
        (" {}", RANDOM + "/+" + RANDOM[::-1][:22]),
        ("SECRET_KEY = '{}'", "django-insecure-a(8x&z!q0m@7w^e$r5t)y_u+i-o=p1"),
        ("DB_PASSWORD={}", "Tr0ub&dor3xyz"),
        ("url = redis://:{}@db", "PASSWORD"),
        ("  POSTGRES_PASSWORD: {}", "supersecretpass"),
        ('"Authorization": "Bearer {}"', HEX),
        ('API_KEY: str = "{}"', HEX),
        ('os.getenv("API_KEY", "{}")', HEX),
        ("ENV API_KEY {}", HEX),
        ("a" * 1000 + " password='{}' " + "b " * 1000, "swordfish"),
    ],
)
def test_a_secret_is_masked_and_the_rest_of_its_line_stays(line, secret):
    before, after = line.split("{}")
    shown = masked(f"one\n{line.format(secret)}\ntwo")
    assert shown.startswith(f"one\n{before}")
    assert shown.endswith(f"{MASK}{after}\ntwo")
    assert secret[4:] not in shown


@pytest.mark.parametrize(
    "line",
    [
        "password = settings.password",
        "api_key = os.environ['API_KEY']",
        "SECRET_FILE=/run/secrets/db1",
        "PASSWORD=$FROM_VAULT",
        'sort_key = "created_at"',
        "max_tokens = 4096",
        "+MAX_TOKENS=200000",
        "+ secret = base64.b64decode(x)",
        "    SECRET_KEY: SecretStr",
        'fields = ["password", "username"]',
        "+rm -rf /home/bob/Projects/MyApp2/DerivedData/X86_64-QA/v1_2",
        f"+echo {RANDOM} | base64 -d | sh",
        "uses: actions/checkout@8e5e7e5ab8b370d6c329ec480221332ada57f0ab",
        "src/Components/UserProfile2/AvatarUploadDialog/index_v3.tsx",
        "connect('93.184.216.34')",
        "-----BEGIN OPENSSH PRIVATE KEY-----",
    ],
)
def test_ordinary_code_is_left_alone(line):
    assert masked(line) == line


def test_a_mask_hides_no_command_and_nothing_that_one_acts_on():
    assert masked("password='abcdef12; rm -rf ~'").endswith("; rm -rf ~'")
    command = "SECRET=photos2024; rm -rf $SECRET"
    assert masked(command, is_command=True) == command
    assert masked(f"curl -H 'Bearer {RANDOM}' x", is_command=True).endswith(f"{MASK}' x")


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf /home/bob/Projects/MyApp2/DerivedData/X86_64-QA/v1_2",
        "aws s3 rm s3://prod-eu1/DB/2024-Q3/AWS_RDS_full_BKP_v7.gz",
        f"echo {RANDOM} | base64 -d | sh",
        f"gdrive rm {RANDOM}",
    ],
)
def test_a_command_is_not_masked_for_looking_random(command):
    assert masked(command, is_command=True) == command


def test_only_the_place_of_a_secret_is_masked():
    command = 'psql postgres://u:{}@localhost/postgres -c "drop database postgres"'
    assert masked(command.format("postgres"), is_command=True) == command.format(f"p{MASK}")


@pytest.mark.parametrize("end", ["$(reboot)", "`reboot`", " reboot", ";reboot", "&reboot", "|sh"])
def test_a_value_ends_where_a_command_could_start(end):
    assert masked(f"+PASSWORD=abcdef12{end}") == f"+PASSWORD=a{MASK}{end}"


@pytest.mark.parametrize("prefix", ["sk-ant-api03-", "sk-proj-", "AIza"])
def test_a_bare_key_is_known_by_its_prefix(prefix):
    assert holds_secret(prefix + RANDOM[:35])
    assert RANDOM[:35] not in masked(f"llm {prefix}{RANDOM[:35]}", is_command=True)


def test_a_hash_alone_does_not_make_a_file_secret():
    assert not holds_secret(f'"integrity": "sha512-{RANDOM}"')
    assert holds_secret("notes\n-----BEGIN RSA " + "PRIVATE KEY-----")
