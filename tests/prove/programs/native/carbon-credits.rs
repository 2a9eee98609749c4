//! A ledger of carbon credits. A certifier opens holdings, and their holders trade tonnes.

use solana_program::{
    account_info::{next_account_info, AccountInfo},
    entrypoint,
    entrypoint::ProgramResult,
    program_error::ProgramError,
    program_pack::{IsInitialized, Pack, Sealed},
    pubkey::Pubkey,
};

entrypoint!(process_instruction);

pub struct Holding {
    pub is_initialized: bool,
    pub certifier: Pubkey,
    pub holder: Pubkey,
    pub vintage: u16,
    pub tonnes: u64,
}

impl Sealed for Holding {}

impl IsInitialized for Holding {
    fn is_initialized(&self) -> bool {
        self.is_initialized
    }
}

impl Pack for Holding {
    const LEN: usize = 75;

    fn unpack_from_slice(src: &[u8]) -> Result<Self, ProgramError> {
        Ok(Holding {
            is_initialized: match src[0] {
                0 => false,
                1 => true,
                _ => return Err(ProgramError::InvalidAccountData),
            },
            certifier: Pubkey::new_from_array(src[1..33].try_into().unwrap()),
            holder: Pubkey::new_from_array(src[33..65].try_into().unwrap()),
            vintage: u16::from_le_bytes([src[65], src[66]]),
            tonnes: u64::from_le_bytes(src[67..75].try_into().unwrap()),
        })
    }

    fn pack_into_slice(&self, dst: &mut [u8]) {
        dst[0] = self.is_initialized as u8;
        dst[1..33].copy_from_slice(self.certifier.as_ref());
        dst[33..65].copy_from_slice(self.holder.as_ref());
        dst[65..67].copy_from_slice(&self.vintage.to_le_bytes());
        dst[67..75].copy_from_slice(&self.tonnes.to_le_bytes());
    }
}

fn process_instruction(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    data: &[u8],
) -> ProgramResult {
    let tonnes = data.get(1..9).ok_or(ProgramError::InvalidInstructionData)?;
    let tonnes = u64::from_le_bytes(tonnes.try_into().unwrap());
    match (data[0], &data[9..]) {
        (0, &[low, high]) => certify(program_id, accounts, tonnes, u16::from_le_bytes([low, high])),
        (1, []) => assign(program_id, accounts, tonnes),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn certify(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    tonnes: u64,
    vintage: u16,
) -> ProgramResult {
    let iter = &mut accounts.iter();
    let holding_info = next_account_info(iter)?;
    let certifier = next_account_info(iter)?;
    let holder = next_account_info(iter)?;
    if holding_info.owner != program_id {
        return Err(ProgramError::IncorrectProgramId);
    }
    if !certifier.is_signer || !holding_info.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if Holding::unpack_unchecked(&holding_info.data.borrow())?.is_initialized() {
        return Err(ProgramError::AccountAlreadyInitialized);
    }
    let holding = Holding {
        is_initialized: true,
        certifier: *certifier.key,
        holder: *holder.key,
        vintage,
        tonnes,
    };
    Holding::pack(holding, &mut holding_info.data.borrow_mut())
}

fn assign(program_id: &Pubkey, accounts: &[AccountInfo], tonnes: u64) -> ProgramResult {
    let iter = &mut accounts.iter();
    let seller_info = next_account_info(iter)?;
    let buyer_info = next_account_info(iter)?; //~ duplicate-mutable-accounts
    let holder = next_account_info(iter)?;
    if seller_info.owner != program_id || buyer_info.owner != program_id {
        return Err(ProgramError::IncorrectProgramId);
    }
    if seller_info.key == buyer_info.key { //+
        return Err(ProgramError::InvalidArgument); //+
    } //+
    let mut seller = Holding::unpack(&seller_info.data.borrow())?;
    let mut buyer = Holding::unpack(&buyer_info.data.borrow())?;
    if !holder.is_signer || seller.holder != *holder.key {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if seller.certifier != buyer.certifier || seller.vintage != buyer.vintage {
        return Err(ProgramError::InvalidAccountData);
    }
    if seller.tonnes < tonnes {
        return Err(ProgramError::InsufficientFunds);
    }
    seller.tonnes -= tonnes;
    buyer.tonnes = buyer.tonnes.checked_add(tonnes).ok_or(ProgramError::ArithmeticOverflow)?;
    Holding::pack(seller, &mut seller_info.data.borrow_mut())?;
    Holding::pack(buyer, &mut buyer_info.data.borrow_mut())
}
