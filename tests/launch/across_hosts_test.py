"""Tests that were written for one host, with their ranks moved to several."""

import unittest

import api_test
import input_test
import messaging_test
import output_test
import tools_test
from stand_in import spread


def load_tests(*_: object) -> unittest.TestSuite:
    return unittest.TestSuite(
        [
            spread(api_test.Launcher, "from_a_rank", "though_the_head_then_leaves"),
            spread(api_test.ChildJobs, "talk_at_once", "takes_its_children"),
            spread(messaging_test.Messaging, "killed_while", "departures", "wildcard", "unknown"),
            spread(input_test.Input, "who_gets_it", "stops_reading"),
            spread(output_test.Bytes, "binary", "last_words"),
            spread(output_test.Readers, "paces_the_rank", "closed_reader"),
            spread(tools_test.Acting, "only_signals", "kill_a_rank", "from_inside"),
        ]
    )


if __name__ == "__main__":
    unittest.main()
