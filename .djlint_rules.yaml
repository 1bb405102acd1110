# Templates are linted, not formatted: djlint's formatter puts a space before the comma after an {% endif %}.
- rule:
    name: L001
    message: Break up this line. Only a single template tag or attribute may pass 120 characters.
    flags: re.M
    patterns:
      - ^(?=.{121})(?! *\{%(?:(?!%\}).)*%\}$)(?! *[\w-]+="[^"]*">?$).
