"""Infinite sum-product trees and infinite Gaussian mixtures (Trapp 2020, section 5.5.1)."""
