"""What every other part builds on: records, errors, the Protocols and one episode. This file imports nothing."""
