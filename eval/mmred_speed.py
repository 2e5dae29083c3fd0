"""Time MMReD's two speed targets in CPU seconds, which a busy machine hardly changes: python eval/mmred_speed.py"""

from time import process_time

import mmred_env


def main() -> None:
    start = process_time()
    samples = mmred_env.published_test_set()
    print(f"published set: {len(samples):,} questions in {process_time() - start:.1f} s (target: under 10)")

    start = process_time()
    frames = sum(1 for sample in samples[::100] for _ in sample.frames())
    print(f"pictures: {frames / (process_time() - start):,.0f} frames a second (target: at least 300)")

    start = process_time()
    samples = mmred_env.generate()
    print(f"balanced set: {len(samples):,} questions in {process_time() - start:.1f} s")


if __name__ == "__main__":
    main()
