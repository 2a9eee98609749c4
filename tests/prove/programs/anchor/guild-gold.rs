//! A game master enrols heroes, whose players may send each other gold.

use anchor_lang::prelude::*;

declare_id!("DEexZsHvaLNCGL12bax8mqbMCaR8YzF7EF9bC8XCKz1a");

#[program]
pub mod guild_gold {
    use super::*;

    pub fn enrol(ctx: Context<Enrol>, player: Pubkey, class: Class, gold: u64) -> Result<()> {
        let hero = &mut ctx.accounts.hero;
        hero.game_master = ctx.accounts.game_master.key();
        hero.player = player;
        hero.class = class;
        hero.patron = None;
        hero.gold = gold;
        Ok(())
    }

    pub fn send_gold(ctx: Context<SendGold>, amount: u64) -> Result<()> {
        ctx.accounts.send(amount)
    }
}

#[derive(Accounts)]
pub struct Enrol<'info> {
    #[account(init, payer = game_master, space = Hero::DISCRIMINATOR.len() + Hero::INIT_SPACE)]
    pub hero: Account<'info, Hero>,
    #[account(mut)]
    pub game_master: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct SendGold<'info> {
    pub player: Signer<'info>,
    #[account(mut, has_one = player)]
    pub sender: Account<'info, Hero>,
    #[account(
        mut,
        dup, //-
        constraint = receiver.game_master == sender.game_master @ GuildError::OtherGame,
    )]
    pub receiver: Account<'info, Hero>, //~ duplicate-mutable-accounts
}

impl SendGold<'_> {
    fn send(&mut self, amount: u64) -> Result<()> {
        self.sender.gold = self.sender.gold.checked_sub(amount).ok_or(GuildError::TooPoor)?;
        self.receiver.gold = self.receiver.gold.checked_add(amount).ok_or(GuildError::TooRich)?;
        self.receiver.patron = Some(self.player.key());
        Ok(())
    }
}

#[derive(AnchorSerialize, AnchorDeserialize, Clone, InitSpace)]
pub enum Class {
    Knight,
    Ranger,
    Mage { school: u8 },
}

#[account]
#[derive(InitSpace)]
pub struct Hero {
    pub game_master: Pubkey,
    pub player: Pubkey,
    pub class: Class,
    pub patron: Option<Pubkey>,
    pub gold: u64,
}

#[error_code]
pub enum GuildError {
    OtherGame,
    TooPoor,
    TooRich,
}
