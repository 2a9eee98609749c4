//! Derived addresses against known values, and decoding against data that its author damaged.

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::account::{Account, Accounts};
use super::build::{Record, VERIFIER_KEYS, record_address};
use super::loader::State;
use super::{Address, Deployment, IDL_PLACES, authority, loader};

const LOADER: Address = Address::known("BPFLoaderUpgradeab1e11111111111111111111111");

#[test]
fn addresses_are_derived_as_the_runtime_does() {
    let program = Address::known("SQDS4ep65T869zMMBKyuUq6aD6EgTu8psMjkvj52pCf");
    let [metadata, anchor] = IDL_PLACES.map(|place| place.address(program));
    let derived = [
        loader::data_address(program),
        anchor,
        metadata,
        record_address(program, VERIFIER_KEYS[0]),
    ];
    assert_eq!(
        derived.map(String::from),
        [
            "Fy3YMJCvwbAXUgUM5b91ucUVA3jYzwWLHL3MwBqKsh8n",
            "6i4UjrDtkc7dqEmCyNDRfoxnAhDKSrY92u96Z74nRFdX",
            "EN8CeC1hxC9wEGq53XUsU3np8hyW3RomAMAeLJsaEkik",
            "FFQArTbwzwaWRNfNV5MQMZaUQDeBzf7HbhBtonxd4r1p",
        ]
    );
}

/// The program, its authority, and one account of every kind: the program's own two come first.
fn well_formed() -> (Address, Address, Vec<Account>) {
    let encoded: Value =
        serde_json::from_str(include_str!("../../../tests/chain/accounts.json")).unwrap();
    let address = |value: &Value| value.as_str().unwrap().parse::<Address>().unwrap();
    let (program, key) = (address(&encoded["program"]), address(&encoded["key"]));
    let data_address = loader::data_address(program);
    let code = b"=======BEGIN SECURITY.TXT V1=======\0name\0x\0=======END SECURITY.TXT V1=======\0";
    let own = [
        (program, [&[2, 0, 0, 0], data_address.bytes()].concat()),
        (data_address, [&[3, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 1], key.bytes(), code].concat()),
    ];
    let own = own.map(|(address, data)| Account {
        address,
        owner: LOADER,
        lamports: 1,
        executable: true,
        data,
    });
    let others = encoded["accounts"].as_object().unwrap().values().map(|it| Account {
        lamports: 1,
        address: address(&it["address"]),
        owner: address(&it["owner"]),
        executable: false,
        data: BASE64_STANDARD.decode(it["data"].as_str().unwrap()).unwrap(),
    });
    (program, key, own.into_iter().chain(others).collect())
}

#[derive(Debug, Clone)]
enum Damage {
    Cut(prop::sample::Index),
    Overwritten(prop::sample::Index, Vec<u8>),
    Grown(u8, usize),
    Random(Vec<u8>),
}

fn damage() -> impl Strategy<Value = Damage> {
    // Small values are tags, and 255s make huge lengths.
    let bytes = |most| prop::collection::vec(prop_oneof![0..4_u8, Just(255), any::<u8>()], 0..most);
    let overwritten = (any::<prop::sample::Index>(), bytes(9));
    prop_oneof![
        20 => any::<prop::sample::Index>().prop_map(Damage::Cut),
        40 => overwritten.prop_map(|(at, bytes)| Damage::Overwritten(at, bytes)),
        1 => (any::<u8>(), 0..10_usize << 20).prop_map(|(byte, size)| Damage::Grown(byte, size)),
        10 => bytes(300).prop_map(Damage::Random),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_data_panics_or_hides_the_authority(which: prop::sample::Index, damage in damage()) {
        let (program, key, mut accounts) = well_formed();
        let which = which.index(accounts.len());
        let mut account = accounts.remove(which);
        let (data, length) = (&mut account.data, accounts.len());
        match damage {
            Damage::Cut(at) => data.truncate(at.index(data.len())),
            Damage::Overwritten(at, bytes) => {
                let at = at.index(data.len());
                data[at..].iter_mut().zip(bytes).for_each(|(own, byte)| *own = byte);
            }
            Damage::Grown(byte, size) => data.resize(data.len() + size, byte),
            Damage::Random(bytes) => *data = bytes,
        }
        prop_assert!(authority::controller(key, &account).is_none());
        // Several accounts share an address, and the first one counts.
        accounts.push(account);
        accounts.swap(0, length);
        let accounts = Accounts(accounts);
        let record = Record::read(program, key, &accounts);
        prop_assert!(record.is_none_or(|record| record.git_url.len() <= 1_200));
        let decoded = Deployment::decode(program, "node", 0, &accounts);
        if which > 1 {
            let deployment = decoded.unwrap();
            prop_assert_eq!(deployment.state, State::Upgradeable);
            prop_assert!(serde_json::to_string(&deployment).unwrap().len() < 20_000);
        }
    }
}
