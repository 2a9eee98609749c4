# House rules to start from: ares audit PATH --semgrep rules/semgrep-example.yml
# docs/integrations.md says what ares makes of `severity` and `metadata`.
rules:
  - id: unchecked-instruction-load
    languages: [rust]
    severity: ERROR
    message: >-
      The instructions sysvar is read without a check of its address. A caller can pass an account
      of their own, with any instructions in it.
    metadata:
      ares-class: sysvar-spoofing
      fix: Call `load_instruction_at_checked` or `load_current_index_checked`.
    patterns:
      - pattern: $LOAD(...)
      - metavariable-regex:
          metavariable: $LOAD
          regex: (.*::)?(load_instruction_at|load_current_index)$

  - id: unchecked-oracle-price
    languages: [rust]
    severity: WARNING
    message: >-
      A Pyth price is read without a limit on its age. When the feed stops, the program goes on
      trading at the last price.
    metadata:
      ares-class: oracle-staleness
      fix: Call `get_price_no_older_than`, with the oldest age that the protocol can bear.
    pattern-either:
      - pattern: $FEED.get_price_unchecked(...)
      - pattern: $FEED.get_ema_price_unchecked(...)

  - id: saturating-balance
    languages: [rust]
    severity: WARNING
    message: >-
      A balance is reduced with `saturating_sub`. Taking more than it holds leaves zero, and the
      instruction succeeds.
    metadata:
      ares-class: integer-overflow
      # An earlier comparison may make it safe, and a pattern cannot tell.
      confidence: LOW
      fix: Use `checked_sub`, and return an error when it gives `None`.
    patterns:
      - pattern: $STATE.$FIELD = $STATE.$FIELD.saturating_sub(...)
      - metavariable-regex:
          metavariable: $FIELD
          regex: .*(balance|amount|shares|deposit)
