// SPDX-License-Identifier: UNLICENSED
pragma solidity >=0.6.2;

import {Scenario, Attacker} from "./Scenario.sol";

/// Written by ares. It passes as long as the attack has its effect.
contract Proof {
    function test_the_attack_has_its_effect() external {
        Scenario scenario = new Scenario();
        address target = scenario.deploy{value: 1000 ether}();
        Attacker attacker = new Attacker();
        uint256 earlier = MEASURE;
        attacker.attack{value: 100 ether}(target);
        require(MEASURE COMPARED earlier, "the attack had no effect");
    }

    function holdings(address token, address holder) private view returns (uint256) {
        (bool ok, bytes memory data) = token.staticcall(abi.encodeWithSignature("balanceOf(address)", holder));
        require(ok, "the token has no balances");
        return abi.decode(data, (uint256));
    }

    /// A hash of what the variable's getter returns, plainly or for the attacker.
    function shown(address target, string memory name, address attacker) private view returns (uint256) {
        (bool isPlain, bytes memory data) = target.staticcall(abi.encodeWithSignature(string(abi.encodePacked(name, "()"))));
        if (!isPlain) {
            (isPlain, data) = target.staticcall(abi.encodeWithSignature(string(abi.encodePacked(name, "(address)")), attacker));
        }
        require(isPlain, "the variable has no getter");
        return uint256(keccak256(data));
    }
}
