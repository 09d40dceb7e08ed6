import pytest

from routines.admin.backup.secrets import Scrubber
from routines.core.redaction import as_sent
from routines.core.settings import Settings
from routines.definition.parts import Source
from routines.sources.secrets import hider_for


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("curl -su bob:Winter2026x https://example.org", "Winter2026x"),
        ("curl -ubob:Autumn2026x https://example.org", "Autumn2026x"),
        ("curl --user=bob:plainletters https://example.org", "plainletters"),
        ("curl -u Cm7Lm29ZpT4vQx81: https://example.org", "Cm7Lm29ZpT4vQx81"),
        ("curl -u 'bob:my long pass 9' https://example.org", "my long pass 9"),
        ("""curl -d '{"user":"bob","password":"Maple2026x"}' https://example.org""", "Maple2026x"),
        ("mysql -e 'select 1;' -uroot -pBay2026xD shop", "Bay2026xD"),
        (r'command: "curl -u \"bob:Fir2026xD\" example.org"', "Fir2026xD"),
        ("mysqldump -u root \\\n  -pPw2026blkZ \\\n  shop", "Pw2026blkZ"),
        ("mysqldump -uroot -p'Elm2026!x' shop", "Elm2026!x"),
        ("mysql -p'Pw2026spZ horse battery' shop", "Pw2026spZ horse battery"),
        ("mysql --password='two words9' shop", "two words9"),
        ("mysql --password='Teak$2026#x' shop", "Teak$2026#x"),
        ("'mysql -p''Sloe2026x'' shop'", "Sloe2026x"),
        ("mysql -u root -pCedar2026x shop", "Cedar2026x"),
        ("mysql -p'red fox jumps' shop", "red fox jumps"),
        ("'mysql -p''golden sun 9'' shop'", "golden sun 9"),
        *(
            (command.format("Tulip7garden"), "Tulip7garden")
            for command in (
                "echo {} | sudo -S ls",
                "echo '{}' | gpg --batch --passphrase-fd 0 -d a",
                "unzip -P {} a.zip",
                "7z x -p{} a.7z",
                "docker login -u bob -p {}",
                "mosquitto_sub -t a -P '{}'",
                "smbclient //nas/a -U bob%{}",
                "lftp -u bob,{} nas",
                "mongosh -u bob -p {}",
                "ldapsearch -x -w {}",
                "http -a bob:{} example.org",
            )
        ),
        ("docker run -e MYSQL_PWD=sunflower app", "sunflower"),
        ("mysql -pElk&Ibis94gg shop", "Elk&Ibis94gg"),
        ('curl -u "bob:blue whale song" example.org', "blue whale song"),
        ("gpg --passphrase Tiger88word -d a", "Tiger88word"),
        ('gpg --passphrase "correct horse battery" -d a', "correct horse battery"),
        ("BORG_PASSPHRASE='quiet little river' borg list", "quiet little river"),
        ('export PGPASSWORD="green tea kettle"; psql', "green tea kettle"),
        ("sshpass -p 'night owl hoots' ssh nas", "night owl hoots"),
        ("redis-cli -h nas -a Badger31xy info", "Badger31xy"),
        ("""curl -d '{"password": "Hagel 2026 kalt"}' example.org""", "Hagel 2026 kalt"),
    ],
)
def test_a_password_typed_into_a_command_is_left_out_of_a_backup_and_of_its_output(command, secret):
    assert Scrubber("job", Settings()).prose(command) == command.replace(secret, "${ROUTINES_JOB_SECRET_1}")
    hide = hider_for(Source(kind="command", target=command), Settings())
    assert secret.isalpha() or hide(secret) == "[hidden]"


@pytest.mark.parametrize(
    "text",
    [
        "date -u +%Y-%m-%dT%H:%M:%SZ",
        'mysql -p"$PASSWORD" --password="${PASSWORD}" shop && mkdir -p backups/today',
        'sshpass -p "$PW" ssh nas; PGPASSWORD="$(pass show shop)" psql; redis-cli -a $PW info',
        "PGPASSWORD='' psql shop -c 'select 1'; mysql --password='' shop -e 'SELECT 1'",
        'grep "password=" app.log | grep -c "ERROR"',
        "redis-cli ping && ls -a backups",
        "aws s3api get-object --key reports/2027-01.csv; curl --key client.key example.org",
        "openssl enc -pass file:/etc/k; docker run --name mysql -p3306:3306 mysql",
        "unzip -p archive.zip notes; echo finished | mail bob; docker login --password-stdin",
        "docker run -u 100000:100000 app",
        'curl -u "bob:$PASSWORD" -u "$KEY:" https://bob:${PASSWORD}@example.org/?token=${TOKEN}',
        "https://www.bbc.co.uk/news/articles/c4gz7k2m9xpo",
        "https://example.org/products/kettle?variant=39000000000002",
        "https://example.org/search?zip_code=94110&hash=item5d&sort_key=created_at",
        "https://www.amazon.com/Kettle/dp/B07T1CH2HH",
    ],
)
def test_what_only_resembles_a_secret_stays_in_a_backup(text, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # an address in any variable counts as secret
    assert Scrubber("job", Settings()).prose(text) == text


def test_a_commands_login_is_hidden_as_it_is_sent():
    hide = hider_for(Source(kind="command", target="curl -v -u bob:plainletters example.org"), Settings())
    assert hide(f"Basic {as_sent('bob:plainletters')}") == "Basic [hidden]"


def test_a_phrase_that_is_no_password_stays_in_a_commands_output():
    hide = hider_for(Source(kind="command", target='report --key "Total sales"'), Settings())
    assert hide("Total sales: 4") == "Total sales: 4"
